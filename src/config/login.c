#include "config/login.h"

#include "base/document.h"
#include "config/dirs.h"

#define LOGIN_FILE "login.json"
#define LOGIN_VERSION 1

int login_check(struct error *err)
{
	cleanup_free char *path = state_path(LOGIN_FILE);
	json_auto_t *login = NULL;
	int result = document_load(path, LOGIN_VERSION, &login, err);

	if (result == -ENOENT || json_is_true(json_object_get(login, "signed_in")))
		return 0;
	if (result == 0)
		result = error_set(err, EACCES, "you are signed out of sbx");
	return result == -ENOTSUP ? result : error_remedy(err, result, "run: sbx login");
}

int login_set(bool signed_in, struct error *err)
{
	cleanup_free char *path = state_path(LOGIN_FILE);
	json_auto_t *login = json_pack("{s:b}", "signed_in", signed_in);

	return document_save(path, LOGIN_VERSION, login, err);
}
