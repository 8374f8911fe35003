#include "sandbox/engine.h"

#include "base/document.h"

#define TEXT(name)                                                                                 \
	{                                                                                          \
#name, offsetof(struct engine, name)                                               \
	}

const char *const engine_names[] = { "sbx", "podman", "docker", "kubernetes" };

static const struct {
	const char *key;
	size_t offset;
} texts[] = {
	TEXT(program),      TEXT(image),      TEXT(image_id),  TEXT(runtime),
	TEXT(context),      TEXT(server),     TEXT(namespace), TEXT(storage_class),
	TEXT(storage_size), TEXT(repository), TEXT(pull),      TEXT(folder),
};

static char **text_of(const struct engine *engine, size_t index)
{
	return (char **)(void *)((char *)engine + texts[index].offset);
}

enum engine_kind engine_named(const char *name)
{
	enum engine_kind kind = ENGINE_NONE;

	while (kind < ENGINE_COUNT && !streq(engine_names[kind], name))
		kind++;
	return kind;
}

json_t *engine_to_json(const struct engine *engine)
{
	json_t *object;

	if (engine->kind == ENGINE_NONE)
		return NULL;
	object = json_pack("{s:s, s:o, s:o, s:b, s:b}", "kind", engine_names[engine->kind], "env",
			   document_from_strings(&engine->env), "image_env",
			   document_from_strings(&engine->image_env), "rootless", engine->rootless,
			   "open_network", engine->open_network);
	json_object_set_new(object, "maps_owner", json_boolean(engine->maps_owner));
	json_object_set_new(object, "image_volumes", document_from_strings(&engine->image_volumes));
	for (size_t i = 0; i < ARRAY_SIZE(texts); i++)
		if (*text_of(engine, i) != NULL)
			json_object_set_new(object, texts[i].key, json_string(*text_of(engine, i)));
	return object;
}

static bool is_complete(const struct engine *engine)
{
	if (engine->kind == ENGINE_COUNT || engine->program == NULL || engine->image == NULL)
		return false;
	if (engine->kind != ENGINE_KUBERNETES)
		return engine->image_id != NULL;
	return engine->context != NULL && engine->server != NULL && engine->namespace != NULL &&
	       engine->storage_size != NULL && engine->pull != NULL;
}

bool engine_from_json(const json_t *object, struct engine *engine)
{
	const char *kind = json_string_value(json_object_get(object, "kind"));

	if (kind == NULL)
		return object == NULL;
	engine->kind = engine_named(kind);
	engine->rootless = json_is_true(json_object_get(object, "rootless"));
	engine->maps_owner = json_is_true(json_object_get(object, "maps_owner"));
	engine->open_network = json_is_true(json_object_get(object, "open_network"));
	for (size_t i = 0; i < ARRAY_SIZE(texts); i++) {
		const char *text = json_string_value(json_object_get(object, texts[i].key));

		*text_of(engine, i) = xstrdup_or_null(text);
	}
	return document_to_strings(json_object_get(object, "env"), &engine->env) &&
	       document_to_strings(json_object_get(object, "image_env"), &engine->image_env) &&
	       document_to_strings(json_object_get(object, "image_volumes"),
				   &engine->image_volumes) &&
	       is_complete(engine);
}

void engine_free(struct engine *engine)
{
	for (size_t i = 0; i < ARRAY_SIZE(texts); i++)
		free(*text_of(engine, i));
	strlist_free(&engine->env);
	strlist_free(&engine->image_env);
	strlist_free(&engine->image_volumes);
	*engine = (struct engine){ 0 };
}
