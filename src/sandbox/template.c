#include "sandbox/template.h"

#include "base/document.h"
#include "base/file.h"
#include "base/lock.h"
#include "base/text.h"
#include "config/dirs.h"
#include "sandbox/record.h"
#include "sandbox/scratch.h"

#define TEMPLATES "templates"
#define RECORD_FILE "template.json"
#define RECORD_VERSION 1
#define LOCK_TIMEOUT_MS 60000

char *template_path(const char *id, const char *file)
{
	return state_path(TEMPLATES "/%s%s%s", id, file[0] != '\0' ? "/" : "", file);
}

int template_read(const char *dir, struct template_info *info, struct error *err)
{
	cleanup_free char *path = xprintf("%s/" RECORD_FILE, dir);
	json_auto_t *record = NULL;
	const char *id, *name = NULL, *created_at;
	int over_host, result = document_load(path, RECORD_VERSION, &record, err);

	if (result < 0)
		return result;
	if (json_unpack(record, "{s:s, s?s, s:s, s:b}", "id", &id, "name", &name, "created_at",
			&created_at, "over_host", &over_host) < 0 ||
	    !document_to_strings(json_object_get(record, "env"), &info->env))
		return document_damaged(path, err);
	info->id = xstrdup(id);
	info->name = xstrdup_or_null(name);
	info->created_at = xstrdup(created_at);
	info->over_host = over_host;
	return 0;
}

int template_load(const char *id, struct template_info *info, struct error *err)
{
	cleanup_free char *dir = template_path(id, "");

	return template_read(dir, info, err);
}

int template_write(const char *dir, const struct template_info *info, struct error *err)
{
	cleanup_free char *path = xprintf("%s/" RECORD_FILE, dir);
	json_auto_t *record = json_pack("{s:s, s:s*, s:s, s:b, s:o}", "id", info->id, "name",
					info->name, "created_at", info->created_at, "over_host",
					info->over_host, "env", document_from_strings(&info->env));

	return document_save(path, RECORD_VERSION, record, err);
}

void template_free(struct template_info *info)
{
	free(info->id);
	free(info->name);
	free(info->created_at);
	strlist_free(&info->env);
	*info = (struct template_info){ 0 };
}

int template_check_name(const char *name, struct error *err)
{
	if (name[0] != '\0' && strchr("./-", name[0]) == NULL && strlen(name) <= 255 &&
	    text_only(name, TEXT_LETTERS_AND_DIGITS "._-/:@"))
		return 0;
	return error_remedy(err, error_set(err, EINVAL, "invalid template name '%.80s'", name),
			    "use letters, digits and . _ - / : @, as in tools:v1");
}

int template_list(struct strlist *ids, struct error *err)
{
	cleanup_free char *dir = state_path(TEMPLATES);

	return file_list(dir, ids, err);
}

int template_lock(struct error *err)
{
	cleanup_free char *dir = state_path(TEMPLATES);
	int result = file_make_dirs(dir, err);
	int lock = result < 0 ? -1 : lock_take(dir, LOCK_TIMEOUT_MS);

	return result < 0 ? result : lock < 0 ? error_errno(err, "cannot lock %s", dir) : lock;
}

int template_find(const char *name, struct template_info *info, struct error *err)
{
	cleanup_strlist struct strlist ids = { 0 };
	int result = template_list(&ids, err);

	if (result < 0)
		return result;
	strlist_foreach(id, &ids) {
		if (template_load(*id, info, err) == 0 && info->name != NULL &&
		    streq(info->name, name))
			return 0;
		template_free(info);
	}
	return error_remedy(err, error_set(err, ENOENT, "template '%s' not found", name),
			    "sbx template ls lists them");
}

int template_drop_name(struct template_info *info, struct error *err)
{
	cleanup_free char *dir = template_path(info->id, "");

	free(info->name);
	info->name = NULL;
	return template_write(dir, info, err);
}

int template_remove_name(const char *name, struct error *err)
{
	cleanup_template struct template_info info = { 0 };
	int result = template_find(name, &info, err);

	return result < 0 ? result : template_drop_name(&info, err);
}

/* A sandbox whose record cannot be read may use any of them. */
static bool is_used(const char *id)
{
	cleanup_strlist struct strlist names = { 0 };
	struct error ignored;
	bool used = dirs_list_sandboxes(&names, &ignored) < 0;

	strlist_foreach(name, &names) {
		cleanup_sandbox struct sandbox sandbox = { 0 };

		used = used || sandbox_load(*name, &sandbox, &ignored) < 0 ||
		       (sandbox.template_id != NULL && streq(sandbox.template_id, id)) ||
		       (sandbox.agent_files != NULL && streq(sandbox.agent_files, id));
	}
	return used;
}

void template_collect(void)
{
	cleanup_strlist struct strlist ids = { 0 };
	cleanup_strlist struct strlist names = { 0 };
	struct error ignored;

	template_list(&ids, &ignored);
	strlist_foreach(id, &ids) {
		cleanup_template struct template_info info = { 0 };
		cleanup_free char *dir = template_path(*id, "");

		if (template_read(dir, &info, &ignored) < 0)
			continue;
		/* A crash can leave two with one name, of which only the first is ever found. */
		if (info.name != NULL && !strlist_contains(&names, info.name))
			strlist_add(&names, info.name);
		else if (!is_used(*id))
			scratch_discard(dir, &ignored);
		else if (info.name != NULL)
			template_drop_name(&info, &ignored);
	}
}
