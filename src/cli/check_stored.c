#include "cli/check_stored.h"

#include "config/dirs.h"
#include "sandbox/mcp.h"
#include "sandbox/rules.h"
#include "sandbox/scoped.h"
#include "sandbox/secrets.h"
#include "sandbox/template.h"
#include "workspace/private.h"

struct findings {
	struct strlist faults, cures;
	struct error err; /* Of the last attempt. */
};

/* `sandbox` owns the file that was tried, or is NULL. Returns whether that file is sound. */
static bool note(struct findings *findings, const char *sandbox, int result)
{
	cleanup_free char *cure = NULL;

	if (result >= 0)
		return true;
	cure = sandbox != NULL && result != -ENOTSUP
		       ? xprintf("repair it, or run: sbx rm %s", sandbox)
		       : xstrdup(findings->err.remedy);
	strlist_add(&findings->faults, findings->err.message);
	if (!strlist_contains(&findings->cures, cure))
		strlist_add(&findings->cures, cure);
	return false;
}

static int conclude(struct findings *findings, struct error *err)
{
	cleanup_free char *faults = strlist_join(&findings->faults, "; ");
	cleanup_free char *cures = strlist_join(&findings->cures, "; ");

	strlist_free(&findings->faults);
	strlist_free(&findings->cures);
	return faults[0] == '\0'
		       ? 0
		       : error_remedy(err, error_set(err, EBADMSG, "%s", faults), "%s", cures);
}

static void try_scope(const char *sandbox, struct findings *findings)
{
	static const char *const files[] = { SECRETS_FILE, SECRETS_VARIABLES_FILE, MCP_FILE,
					     ENVIRONMENT_STATE_FILE, HIDDEN_FILE };
	cleanup_rules struct net_rules rules = { 0 };

	note(findings, sandbox, rules_load_scope(sandbox, &rules, &findings->err));
	for (size_t i = 0; i < ARRAY_SIZE(files); i++) {
		json_auto_t *document = NULL;

		note(findings, sandbox, scoped_load(sandbox, files[i], &document, &findings->err));
	}
}

static void try_sandbox(const char *name, struct findings *findings)
{
	cleanup_sandbox struct sandbox sandbox = { 0 };
	cleanup_origin struct origin origin = { 0 };
	cleanup_buffer struct buffer manifest = { 0 };

	if (!note(findings, name, sandbox_load(name, &sandbox, &findings->err)))
		return;
	try_scope(name, findings);
	if (sandbox.copy_dir != NULL)
		note(findings, name, private_load_origin(&sandbox, &origin, &findings->err));
	if (sandbox.copy_dir != NULL && sandbox.strategy == STRATEGY_COPY)
		note(findings, name, private_load_manifest(&sandbox, &manifest, &findings->err));
}

int check_stored_sandboxes(struct diagnosis *diagnosis, struct error *err)
{
	cleanup_strlist struct strlist names = { 0 };
	struct findings findings = { 0 };

	(void)diagnosis;
	note(&findings, NULL, dirs_list_sandboxes(&names, &findings.err));
	strlist_foreach(name, &names)
		try_sandbox(*name, &findings);
	return conclude(&findings, err);
}

int check_stored_shared(struct diagnosis *diagnosis, struct error *err)
{
	cleanup_strlist struct strlist ids = { 0 };
	struct findings findings = { 0 };

	(void)diagnosis;
	try_scope(NULL, &findings);
	note(&findings, NULL, template_list(&ids, &findings.err));
	strlist_foreach(id, &ids) {
		cleanup_template struct template_info info = { 0 };

		note(&findings, NULL, template_load(*id, &info, &findings.err));
	}
	return conclude(&findings, err);
}
