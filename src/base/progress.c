#include "base/progress.h"

#include <pthread.h>
#include <stdio.h>
#include <unistd.h>

#include "base/text.h"
#include "base/wire.h"

#define INTERVAL_MS 200
#define CLEAR_LINE "\r\033[K"

static struct {
	enum progress_sink sink;
	int64_t next_at;
	char job[128];
	bool on_screen;
} progress;

void progress_set_sink(enum progress_sink sink)
{
	progress.sink = sink;
	/* A job that is over before anyone could read of it is never shown. */
	progress.next_at = sink == PROGRESS_PARENT ? clock_ms() + INTERVAL_MS : 0;
}

static void show(const char *text)
{
	cleanup_free char *job =
		xstrndup(text, size_min(strcspn(text, ":"), sizeof(progress.job) - 1));

	if (progress.sink == PROGRESS_PARENT) {
		wire_post(STDOUT_FILENO, message_from_progress(text));
	} else if (isatty(STDERR_FILENO)) {
		fprintf(stderr, CLEAR_LINE "%.78s", text);
		progress.on_screen = true;
	} else if (progress.sink == PROGRESS_STDERR && !streq(job, progress.job)) {
		fprintf(stderr, "%s\n", job);
		snprintf(progress.job, sizeof(progress.job), "%s", job);
	}
}

void progress_report(const char *format, ...)
{
	cleanup_free char *text = NULL;
	cleanup_free char *printable = NULL;
	va_list values;

	if (progress.sink == PROGRESS_NOWHERE || clock_ms() < progress.next_at)
		return;
	progress.next_at = clock_ms() + INTERVAL_MS;
	va_start(values, format);
	text = xvprintf(format, values);
	va_end(values);
	printable = text_printable(text);
	show(printable);
}

void *progress_await(void *(*work)(void *), void *context, const char *text)
{
	struct timespec deadline;
	void *result = NULL;
	pthread_t thread;

	if (pthread_create(&thread, NULL, work, context) != 0)
		return NULL;
	do {
		progress_report("%s", text);
		clock_gettime(CLOCK_REALTIME, &deadline);
		deadline.tv_sec++;
	} while (pthread_timedjoin_np(thread, &result, &deadline) == ETIMEDOUT);
	return result;
}

void progress_end(void)
{
	if (progress.on_screen)
		fputs(CLEAR_LINE, stderr);
	progress.on_screen = false;
}
