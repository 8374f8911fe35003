/* An engine's command runs on the host at any connection, so no sandbox may change it. */
#pragma once

#include "sandbox/record.h"

/* The variables that name an engine's settings, which can name programs in turn. */
#define VET_PATH_VARIABLES                                                                         \
	"XDG_RUNTIME_DIR XDG_CONFIG_HOME XDG_DATA_HOME SSL_CERT_FILE CONTAINERS_CONF "             \
	"CONTAINERS_STORAGE_CONF CONTAINERS_REGISTRIES_CONF REGISTRY_AUTH_FILE DOCKER_CONFIG "     \
	"DOCKER_CERT_PATH KUBECONFIG AWS_CONFIG_FILE AWS_SHARED_CREDENTIALS_FILE CLOUDSDK_CONFIG " \
	"AZURE_CONFIG_DIR"

/*
 * Call it before the engine, each time, since mounts come and go. It drops what sandboxes can write
 * from the engine's PATH, and fails if they can write its command, runtime or settings.
 */
int vet_engine(struct sandbox *sandbox, struct error *err);
