#include <stdio.h>

#include "base/document.h"
#include "base/text.h"
#include "cli/checks.h"
#include "cli/output.h"
#include "config/dirs.h"

static void print_outcome(const struct check *check, const char *status,
			  const struct error *failure)
{
	cleanup_free char *message = text_printable(failure != NULL ? failure->message : "");
	cleanup_free char *remedy = text_printable(failure != NULL ? failure->remedy : "");

	printf("%s  %s%s%s\n", status, check->name, failure != NULL ? ": " : "", message);
	if (remedy[0] != '\0')
		printf("      cure: %s\n", remedy);
	fflush(stdout);
}

static int run(const struct args *args, struct error *err)
{
	struct diagnosis diagnosis = { 0 };
	json_auto_t *outcomes = json_array();
	enum format format;
	bool any_failed = false;
	int result;

	if ((result = output_format(args, &format, err)) < 0 ||
	    (result = dirs_prepare_state(err)) < 0)
		return result;
	for (const struct check *check = checks; check->id != NULL; check++) {
		bool failed = (result = check->run(&diagnosis, err)) < 0;
		const char *status = failed ? "fail" : result == CHECK_SKIPPED ? "skip" : "pass";

		any_failed = any_failed || failed;
		if (format != FORMAT_JSON)
			print_outcome(check, status, failed ? err : NULL);
		json_array_append_new(outcomes,
				      json_pack("{s:s, s:s, s:s, s:o*, s:o*}", "id", check->id,
						"name", check->name, "status", status, "message",
						failed ? document_printable(err->message) : NULL,
						"cure",
						failed ? document_printable(err->remedy) : NULL));
	}
	diagnosis_end(&diagnosis);
	if (format == FORMAT_JSON)
		output_json(json_pack("{s:O}", "checks", outcomes));
	return any_failed;
}

const struct command cmd_diagnose = {
	.name = "diagnose",
	.usage = "[--json]",
	.summary = "Check the installation, and print the cure for each failure",
	.details = "It starts the daemon, and connects to a sandbox of its own, which it then "
		   "removes.",
	.example = "sbx diagnose",
	.flags =
		(const struct flag[]){
			FLAGS_FORMAT,
			{ "output", 'o', .refusal = "use --format" },
			{ "upload",
			  .refusal = "nothing is sent anywhere; attach the output to a report" },
			{ 0 } },
	.run = run,
};
