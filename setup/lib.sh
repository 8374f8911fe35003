# shellcheck shell=sh
# What the set-up scripts share. Source it.

# shellcheck disable=SC2034 # For the scripts that source this.
BUILD_PACKAGES="gcc make libc6-dev autoconf automake pkg-config libssh-dev libuv1-dev libsodium-dev
libinih-dev libjansson-dev libseccomp-dev libarchive-dev uthash-dev openssh-client
openssh-sftp-server libssl-dev libhttp-parser-dev libnftnl-dev libmnl-dev libyaml-dev"

say() {
	printf '%s\n' "$*" >&2
}

die() {
	say "error: $*"
	exit 1
}

as_root() {
	if [ "$(id -u)" = 0 ]; then
		"$@"
	elif command -v sudo >/dev/null; then
		sudo "$@"
	else
		die "sudo is missing; run this as root, then try again: $*"
	fi
}

# Whether a system without dpkg has what the Debian package provides, as far as can be told.
has_equivalent() {
	case $1 in
	libc6-dev) printf 'int main(void){}' | cc -static -xc - -o /dev/null ;;
	uthash-dev) printf '#include <utlist.h>' | cc -E - ;;
	libhttp-parser-dev) printf '#include <http_parser.h>' | cc -E - ;;
	libyaml-dev) pkg-config --exists yaml-0.1 ;;
	libuv1-dev) pkg-config --exists libuv ;;
	lib*-dev) name=${1%-dev} && { pkg-config --exists "$name" || pkg-config --exists "${name#lib}"; } ;;
	python3-pytest-*) /usr/bin/python3 -m pytest -VV 2>&1 | grep "${1#python3-}" ;;
	python3-*) /usr/bin/python3 -c "import ${1#python3-}" ;;
	openssh-client) command -v ssh ;;
	openssh-server) [ -x /usr/sbin/sshd ] ;;
	openssh-sftp-server) find /usr/lib*/*ssh /usr/libexec -name sftp-server | grep . ;;
	bubblewrap) command -v bwrap ;;
	iproute2) command -v ip ;;
	procps) command -v ps ;;
	man-db) command -v man ;;
	*) command -v "${1%%-static}" ;;
	esac >/dev/null 2>&1
}

has_package() {
	if command -v apt-get >/dev/null; then
		dpkg-query -W -f '${db:Status-Status}\n' "$1" 2>/dev/null | grep -qx installed
	else
		has_equivalent "$1"
	fi
}

# Installs those of these Debian packages that are missing. Elsewhere it names them and stops.
install_packages() {
	missing=
	for package; do
		has_package "$package" || missing="$missing $package"
	done
	[ -n "$missing" ] || return 0
	command -v apt-get >/dev/null ||
		die "install your system's equivalents of these Debian packages, then try again:$missing"
	say "Installing:$missing"
	as_root apt-get -qq -o DPkg::Lock::Timeout=300 update ||
		say "warning: apt-get update failed; trying the package lists that are here"
	# shellcheck disable=SC2086 # The list is split on purpose.
	as_root env DEBIAN_FRONTEND=noninteractive apt-get -qq -y -o DPkg::Lock::Timeout=300 \
		--no-install-recommends install $missing >&2
}

# conda_forge_into DIR PACKAGE [MICROMAMBA_OPTION...]: installs it there, unless that has been done.
conda_forge_into() {
	[ ! -e "$1/complete" ] || return 0
	command -v micromamba >/dev/null || die "install micromamba, which fetches $2, then try again"
	say "Installing from conda-forge: $2"
	rm -rf "$1"
	micromamba create --yes --quiet --override-channels --channel conda-forge --prefix "$@"
	touch "$1/complete"
}

# npm_into DIR PACKAGE_JSON [NPM_OPTION...]: installs its dependencies there, unless that has been done.
npm_into() (
	wanted=$2
	mkdir -p "$1"
	cd "$1" || exit
	shift 2
	! cmp -s "$wanted" complete || exit 0
	cp "$wanted" package.json
	npm install --no-package-lock --no-audit --no-fund "$@" >&2
	cp "$wanted" complete
)

# install_engines DIR: all that setup/with-engine runs. Daemons are only unpacked, so none starts.
install_engines() {
	install_packages podman runc busybox-static containernetworking-plugins iproute2 iptables openssl
	conda_forge_into "$1/kubernetes" kubernetes-server kubernetes-client
	[ -e "$1/debian/complete" ] || (
		mkdir -p "$1/debian"
		cd "$1/debian" || exit
		apt-get -qq download docker.io containerd etcd-server runsc
		for package in *.deb; do
			dpkg-deb --extract "$package" . && rm "$package" || exit
		done
		touch complete
	)
}

# configure_in SOURCE_DIR BUILD_DIR [CONFIGURE_OPTION...]
configure_in() (
	source_dir=$1 build_dir=$2
	shift 2
	cd "$source_dir" || exit
	autoreconf -i 2>&1 | grep -v installing >&2 || [ -x configure ]
	[ ! -f config.status ] || make -s distclean >/dev/null
	mkdir -p "$build_dir"
	cd "$build_dir" || exit
	# A relative path, since configure refuses a source directory with a space in its name.
	"$(realpath --relative-to=. "$source_dir")/configure" --quiet "$@"
)

# build SOURCE_DIR BUILD_DIR PREFIX [CONFIGURE_OPTION...]
build() (
	source_dir=$1 build_dir=$2 prefix=$3
	shift 3
	configure_in "$source_dir" "$build_dir" "$@"
	make -s -C "$build_dir" -j"$(nproc)" >/dev/null
	make -s -C "$build_dir" install prefix= DESTDIR="$prefix" >/dev/null
)

# Ubuntu 24.04 lets only programs with an AppArmor profile use user namespaces.
needs_apparmor_profile() {
	[ "$(id -u)" != 0 ] &&
		[ "$(cat /proc/sys/kernel/apparmor_restrict_unprivileged_userns 2>/dev/null)" = 1 ]
}

# apparmor_profile PROFILE_NAME PROGRAM
apparmor_profile() {
	printf 'abi <abi/4.0>,\nprofile %s "%s" flags=(unconfined) {\n  userns,\n}\n' "$1" "$2"
}

# allow_namespaces PROFILE_NAME PROGRAM
allow_namespaces() {
	needs_apparmor_profile || return 0
	profile=$(apparmor_profile "$1" "$2")
	[ "$profile" != "$(cat "/etc/apparmor.d/$1" 2>/dev/null)" ] || return 0
	say "AppArmor restricts user namespaces here. Allowing them for $2 in /etc/apparmor.d/$1."
	printf '%s\n' "$profile" | as_root tee "/etc/apparmor.d/$1" >/dev/null
	as_root apparmor_parser -r "/etc/apparmor.d/$1"
}

# stage_suite SOURCE_DIR STAGE: installs what the tests need, and copies them and what they read to a
# folder /tmp/sbx-check.*, in which sbx is then to be installed.
stage_suite() {
	# shellcheck disable=SC2086 # The list is split on purpose.
	install_packages $BUILD_PACKAGES libcmocka-dev python3-pytest python3-pytest-xdist \
		python3-pytest-timeout python3-paramiko python3-asyncssh openssh-server bubblewrap git iproute2 \
		procps rsync tmux putty-tools dropbear-bin curl perl busybox-static skopeo gdb zsh fish jq \
		libcap2-bin python3-pip openssl python3-jsonschema python3-yaml man-db podman runc uidmap
	# Any build of npm will do, and Debian's may conflict with one that is here.
	[ -x /usr/bin/npm ] || install_packages npm
	npm_into "$1/build/mcp" "$1/tests/mcp/package.json" --ignore-scripts
	cp -R "$1/tests" "$1/docs" "$1/examples" "$1/setup" "$1"/*.md "$1/Makefile.am" "$2"
	cp -R "$1/build/mcp/node_modules" "$2/tests/mcp"
	allow_namespaces sbx-check '/tmp/sbx-check.*/**'
}

# Runs a command as we are, or if we are root, under an account that exists only for that command.
as_ordinary_user() (
	[ "$(id -u)" = 0 ] || exec "$@"
	account=$(mktemp -d)
	trap 'rm -rf "$account"' EXIT
	id=60900
	while getent passwd $id >/dev/null || getent group $id >/dev/null; do id=$((id + 1)); done
	mkdir "$account/home"
	chown $id:$id "$account/home"
	{ cat /etc/passwd && echo "sbx-user:*:$id:$id::$account/home:/bin/bash"; } >"$account/passwd"
	# Without a tty group, an sshd that is not root can make terminals.
	{ grep -v '^tty:' /etc/group && echo "sbx-user:*:$id:"; } >"$account/group"
	chmod -R a+rX "$account"
	cd /
	# shellcheck disable=SC2016 # The inner shell expands these.
	unshare --mount sh -ec 'mount --bind "$0/passwd" /etc/passwd; mount --bind "$0/group" /etc/group
		exec "$@"' "$account" setpriv --reuid=$id --regid=$id --clear-groups \
		env -i HOME="$account/home" PATH=/usr/local/bin:/usr/bin:/bin "$@"
)
