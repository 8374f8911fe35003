/* Whether this user lets SSH in. There is no account, and a new installation is signed in. */
#pragma once

#include "base/error.h"

/* Fails, with the remedy, while signed out. */
int login_check(struct error *err);
int login_set(bool signed_in, struct error *err);
