#include <config.h>
#include <stdio.h>

#include "cli/output.h"

static int run(const struct args *args, struct error *err)
{
	enum format format;

	if (output_format(args, &format, err) < 0)
		return -EINVAL;
	if (format == FORMAT_JSON)
		output_json(json_pack("{s:{s:s}}", "client", "version", "v" PACKAGE_VERSION));
	else
		puts("sbx version v" PACKAGE_VERSION);
	return 0;
}

const struct command cmd_version = {
	.name = "version",
	.usage = "[--json]",
	.summary = "Print the version",
	.example = "sbx --version",
	.flags = (const struct flag[]){ FLAGS_FORMAT, { 0 } },
	.run = run,
};
