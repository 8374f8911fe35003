#include "egress/names.h"

#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>

#include "base/file.h"
#include "base/text.h"
#include "sandbox/egress.h"
#include "sandbox/record.h"

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static char *slots[EGRESS_NAME_SLOTS];
static size_t count;
static int journal = -1;

/* The slot follows from the name, so an address is nearly always the same after a restart too. */
static uint32_t assign(const char *name, bool *is_new)
{
	uint32_t slot = (uint32_t)(text_hash(name) % EGRESS_NAME_SLOTS);

	while (slots[slot] != NULL && !streq(slots[slot], name))
		slot = (slot + 1) % EGRESS_NAME_SLOTS;
	*is_new = slots[slot] == NULL && count < NAMES_MAX;
	if (*is_new) {
		slots[slot] = xstrdup(name);
		count++;
	}
	return slots[slot] != NULL ? EGRESS_FIRST_NAME + slot : 0;
}

void names_init(const char *sandbox)
{
	cleanup_free char *path = sandbox_path(sandbox, EGRESS_NAMES);
	cleanup_buffer struct buffer text = { 0 };
	cleanup_strlist struct strlist earlier = { 0 };
	struct error ignored;
	bool is_new;

	journal = open(path, O_RDWR | O_CREAT | O_APPEND | O_CLOEXEC, 0600);
	file_read_fd(journal, path, 32 * MIB, &text, &ignored);
	strlist_split(&earlier, buffer_string(&text), "\n");
	strlist_foreach(name, &earlier)
		assign(*name, &is_new);
}

uint32_t names_address(const char *name)
{
	uint32_t address;
	bool is_new;

	pthread_mutex_lock(&mutex);
	address = assign(name, &is_new);
	if (is_new)
		dprintf(journal, "%s\n", name);
	pthread_mutex_unlock(&mutex);
	return address;
}

const char *names_lookup(uint32_t address)
{
	const char *name;

	pthread_mutex_lock(&mutex);
	name = address - EGRESS_FIRST_NAME < EGRESS_NAME_SLOTS ? slots[address - EGRESS_FIRST_NAME]
							       : NULL;
	pthread_mutex_unlock(&mutex);
	return name;
}
