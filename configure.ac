AC_INIT([sbx], [0.1.0])
AC_CONFIG_AUX_DIR([build-aux])
AC_CONFIG_SRCDIR([src/cli/main.c])
AC_CONFIG_HEADERS([config.h])
AM_INIT_AUTOMAKE([foreign subdir-objects no-dist-gzip dist-xz -Wall -Wno-portability])
AM_SILENT_RULES([yes])

AC_PROG_CC
AC_PROG_RANLIB
AM_PROG_AR

PKG_CHECK_MODULES([LIBSSH], [libssh >= 0.10.6])
PKG_CHECK_MODULES([LIBUV], [libuv >= 1.44])
PKG_CHECK_MODULES([SODIUM], [libsodium])
PKG_CHECK_MODULES([INIH], [inih])
PKG_CHECK_MODULES([JANSSON], [jansson >= 2.11])
PKG_CHECK_MODULES([SECCOMP], [libseccomp >= 2.5])
PKG_CHECK_MODULES([ARCHIVE], [libarchive >= 3.4])
PKG_CHECK_MODULES([OPENSSL], [openssl >= 3.0])
PKG_CHECK_MODULES([NFTNL], [libnftnl libmnl])
PKG_CHECK_MODULES([YAML], [yaml-0.1])
PKG_CHECK_MODULES([CMOCKA], [cmocka], [], [AC_MSG_NOTICE([make check needs cmocka])])
AC_CHECK_HEADER([utlist.h], [], [AC_MSG_ERROR([the uthash headers are missing])])
AC_CHECK_HEADER([http_parser.h], [], [AC_MSG_ERROR([the http-parser library is missing])])
AC_CHECK_FUNC([mount_setattr], [], [AC_MSG_ERROR([glibc 2.36 or later is needed])])

AC_CANONICAL_HOST
AS_CASE([$host_cpu],
	[x86_64], [CONTROL_FLOW=-fcf-protection],
	[aarch64], [CONTROL_FLOW=-mbranch-protection=standard])
AC_SUBST([CONTROL_FLOW])

AC_ARG_ENABLE([werror], [AS_HELP_STRING([--enable-werror], [treat warnings as errors])])
AS_IF([test "x$enable_werror" = xyes], [WERROR=-Werror])
AC_SUBST([WERROR])

dnl A static program cannot have a sanitizer's run-time library, so init traps instead.
AC_ARG_ENABLE([sanitizers], [AS_HELP_STRING([--enable-sanitizers@<:@=thread@:>@],
	[build with ASan and UBSan, or with ThreadSanitizer])])
AS_IF([test "x$enable_sanitizers" = xthread], [
	CHECKS="-fsanitize=thread"
], [test "x$enable_sanitizers" = xyes], [
	CHECKS="-fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer"
	STATIC_CHECKS="-fsanitize=undefined -fsanitize-undefined-trap-on-error"
], [
	CHECKS="-U_FORTIFY_SOURCE -D_FORTIFY_SOURCE=2"
	STATIC_CHECKS=$CHECKS
])
AM_CONDITIONAL([THREAD_SANITIZER], [test "x$enable_sanitizers" = xthread])
AC_SUBST([CHECKS])
AC_SUBST([STATIC_CHECKS])

AC_CONFIG_FILES([Makefile])
AC_OUTPUT
