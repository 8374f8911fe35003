/* cmocka, with the headers that it needs first. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

/* Apart, so that it stays last. */
#include <cmocka.h>

#include "base/util.h"

#define TEST(name) static void name(void **state __attribute__((unused)))
