#include "egress/journal.h"

#include <fcntl.h>
#include <jansson.h>
#include <pthread.h>
#include <sys/uio.h>
#include <unistd.h>

#include "base/logfile.h"
#include "base/text.h"
#include "base/url.h"
#include "sandbox/egress.h"
#include "sandbox/record.h"

/* We are the file's only writer, so it stays open until it is full. */
static struct {
	pthread_mutex_t mutex;
	char *path;
	int fd;
	off_t size;
} journal = { PTHREAD_MUTEX_INITIALIZER, .fd = -1 };

void journal_init(const char *sandbox)
{
	journal.path = sandbox_path(sandbox, EGRESS_LOG);
}

static void append(char *line)
{
	const struct iovec parts[] = { { line, strlen(line) }, { "\n", 1 } };

	pthread_mutex_lock(&journal.mutex);
	if (journal.fd < 0) {
		journal.fd = open(journal.path, O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0600);
		journal.size = lseek(journal.fd, 0, SEEK_END);
	}
	journal.size += (off_t)parts[0].iov_len + 1;
	if (journal.size >= (off_t)LOGFILE_MAX_SIZE ||
	    writev(journal.fd, parts, ARRAY_SIZE(parts)) < 0) {
		close_fd(&journal.fd);
		logfile_append(journal.path, line);
	}
	pthread_mutex_unlock(&journal.mutex);
}

void journal_add(const char *kind, const char *host, int port, const struct net_rule *rule,
		 const struct error *refusal)
{
	cleanup_free char *now = text_time(time(NULL));
	cleanup_free char *authority = url_authority(host, port);
	json_auto_t *entry =
		json_pack("{s:i, s:s, s:s, s:s, s:s*, s:s*, s:s*}", "version", EGRESS_LOG_VERSION,
			  "time", now, "host", authority, "proxy_type", kind, "rule",
			  rule != NULL ? rule->resource.text : NULL, "reason",
			  refusal != NULL ? refusal->message : NULL, "cure",
			  refusal != NULL ? refusal->remedy : NULL);
	cleanup_free char *line = json_dumps(entry, JSON_COMPACT);

	if (line != NULL)
		append(line);
}
