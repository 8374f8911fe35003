#include "server/share.h"

#include <pthread.h>
#include <unistd.h>
#include <uthash.h>

#define MAX_SHARE 16384

struct share {
	char *sandbox;
	size_t held;
	UT_hash_handle hh;
};

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static struct share *shares;
static size_t held_by_all;

static struct share *find(const char *sandbox)
{
	struct share *share;

	HASH_FIND_STR(shares, sandbox, share);
	return share;
}

/* A sandbox gets half of what the others leave, so some are left however many are greedy. */
int share_check(const char *sandbox, size_t count, struct error *err)
{
	size_t limit = (size_t)getdtablesize(), held, others, allowed;
	const struct share *share;

	pthread_mutex_lock(&mutex);
	share = find(sandbox);
	held = share != NULL ? share->held : 0;
	others = held_by_all - held;
	pthread_mutex_unlock(&mutex);
	allowed = size_min((limit - size_min(others, limit)) / 2, MAX_SHARE);
	if (held + count <= allowed)
		return 0;
	return error_remedy(
		err,
		error_set(err, EMFILE,
			  "this sandbox has used up its share of the daemon's descriptors, %zu of "
			  "%zu",
			  allowed, limit),
		"close some connections%s",
		allowed < MAX_SHARE ? ", or raise ulimit -Hn and run: sbx daemon restart" : "");
}

void share_take(const char *sandbox, size_t count)
{
	struct share *share;

	pthread_mutex_lock(&mutex);
	if ((share = find(sandbox)) == NULL) {
		share = xzalloc(sizeof(*share));
		share->sandbox = xstrdup(sandbox);
		HASH_ADD_STR(shares, sandbox, share);
	}
	share->held += count;
	held_by_all += count;
	pthread_mutex_unlock(&mutex);
}

void share_give_back(const char *sandbox, size_t count)
{
	struct share *share;

	pthread_mutex_lock(&mutex);
	share = find(sandbox);
	held_by_all -= count;
	if ((share->held -= count) == 0) {
		HASH_DEL(shares, share);
		free(share->sandbox);
		free(share);
	}
	pthread_mutex_unlock(&mutex);
}
