# shellcheck shell=sh disable=SC2154 # setup/with-engine sources this, and has set the variables.
# A cluster of one node. KUBECONFIG is that of a user with only the rights that the manual lists,
# and SBX_TEST_ADMIN names the administrator's. Policies are enforced only in the namespace `shut`.

node=10.77.0.1

# kubeconfig USER
kubeconfig() {
	cat >"$dir/$1.conf" <<-EOF
		apiVersion: v1
		kind: Config
		current-context: test
		clusters: [{name: test, cluster: {server: "https://$node:6443", certificate-authority: $dir/pki/apiserver.crt}}]
		users: [{name: $1, user: {token: $1-token}}]
		contexts: [{name: test, context: {cluster: test, user: $1, namespace: shut}}]
	EOF
}

admin() {
	kubectl --kubeconfig "$dir/admin.conf" --cache-dir "$dir/cache" "$@"
}

# Runs a command that would otherwise set these for the whole machine.
with_pretended_sysctls() {
	# shellcheck disable=SC2016 # The inner shell expands these.
	unshare --mount --propagation unchanged sh -ec 'mount --make-private /proc
		for setting in vm/overcommit_memory=1 vm/panic_on_oom=0 kernel/panic=10 \
			kernel/panic_on_oops=1 kernel/keys/root_maxkeys=1000000 \
			kernel/keys/root_maxbytes=25000000; do
			file=$(mktemp -p /run) place=/proc/sys/${setting%=*}
			echo "${setting#*=}" >"$file"
			[ ! -e "$place" ] || mount --bind "$file" "$place"
		done
		exec "$@"' sh "$@"
}

start_containerd() {
	mkdir "$dir/cni"
	ln -s /usr/lib/cni/* "$dir/bin"
	ln -s "$top/tests/engines/enforce.py" "$dir/bin/enforce"
	cat >"$dir/cni/pods.conflist" <<-EOF
		{"cniVersion": "0.4.0", "name": "pods", "plugins": [
		{"type": "bridge", "bridge": "pods", "ipam": {"type": "host-local", "subnet": "10.77.0.0/24",
		 "rangeStart": "10.77.0.10", "rangeEnd": "10.77.0.99", "dataDir": "/run/ipam"}},
		{"type": "enforce", "kubeconfig": "$dir/admin.conf"}]}
	EOF
	cat >"$dir/containerd.toml" <<-EOF
		version = 2
		root = "$dir/storage"
		[plugins."io.containerd.grpc.v1.cri"]
		sandbox_image = "localhost/busybox:latest"
		restrict_oom_score_adj = true
		cni = {bin_dir = "$dir/bin", conf_dir = "$dir/cni"}
	EOF
	background containerd containerd --config "$dir/containerd.toml"
}

# It comes back when a test kills it.
keep_apiserver() {
	while :; do
		kube-apiserver --etcd-servers http://127.0.0.1:2379 --cert-dir "$dir/pki" \
			--advertise-address $node --service-cluster-ip-range 10.78.0.0/24 \
			--token-auth-file "$dir/tokens" --authorization-mode RBAC \
			--service-account-issuer test --service-account-key-file "$dir/accounts.key" \
			--service-account-signing-key-file "$dir/accounts.key" \
			--kubelet-preferred-address-types InternalIP &
		echo $! >"$dir/apiserver.pid"
		wait $! || sleep 1
	done
}

start_control_plane() {
	printf '%s\n' admin-token,admin,1,system:masters user-token,user,2 >"$dir/tokens"
	openssl genrsa -out "$dir/accounts.key" 2048 2>/dev/null
	background etcd etcd --data-dir /run/etcd
	background apiserver keep_apiserver
	await admin get --raw /readyz
	background controllers kube-controller-manager --kubeconfig "$dir/admin.conf" \
		--leader-elect=false --secure-port 0 --pvclaimbinder-sync-period 1s
	background scheduler kube-scheduler --kubeconfig "$dir/admin.conf" --leader-elect=false \
		--secure-port 0
}

start_kubelet() {
	cat >"$dir/kubelet.yaml" <<-EOF
		apiVersion: kubelet.config.k8s.io/v1beta1
		kind: KubeletConfiguration
		authentication: {anonymous: {enabled: true}, webhook: {enabled: false}}
		authorization: {mode: AlwaysAllow}
		cgroupDriver: cgroupfs
		failCgroupV1: false
		failSwapOn: false
		oomScoreAdj: 0
		resolvConf: ""
		makeIPTablesUtilChains: false
		evictionHard: {nodefs.available: 1Mi, imagefs.available: 1Mi}
		imageGCHighThresholdPercent: 100
		containerRuntimeEndpoint: unix:///run/containerd/containerd.sock
	EOF
	background kubelet with_pretended_sysctls kubelet --config "$dir/kubelet.yaml" \
		--kubeconfig "$dir/admin.conf" --root-dir "$dir/kubelet" --cert-dir "$dir/kubelet-pki" \
		--node-ip $node --hostname-override node
}

# Nothing provisions volumes here, so there is a stock of them.
volumes() {
	for number in $(seq 60); do
		mkdir -m 777 "$dir/volume-$number"
		cat <<-EOF
			---
			apiVersion: v1
			kind: PersistentVolume
			metadata: {name: volume-$number}
			spec: {capacity: {storage: 10Gi}, accessModes: [ReadWriteOnce], hostPath: {path: $dir/volume-$number}}
		EOF
	done
}

admit_user() {
	for namespace in shut open; do
		admin create namespace $namespace
		admin label namespace $namespace pod-security.kubernetes.io/enforce=restricted
		# shellcheck disable=SC2016 # These are Markdown's backquotes.
		sed -n '/^```yaml/,/^```$/{/^```/!p}' "$top/docs/engines.md" | admin -n $namespace create -f -
		admin -n $namespace create rolebinding sbx --role sbx --user user
		await admin -n $namespace get serviceaccount default
	done
}

start_kubernetes() {
	ip link add pods address 02:00:00:00:77:01 type bridge
	ip address add $node/24 dev pods
	ip link set pods up
	kubeconfig admin
	kubeconfig user
	share KUBECONFIG="$dir/user.conf" SBX_TEST_ADMIN="$dir/admin.conf"
	start_containerd
	start_control_plane
	load_images ctr --namespace k8s.io images import
	start_kubelet
	{ volumes | admin create -f - && admit_user; } >"$dir/objects.log"
	await admin wait --for=condition=Ready node/node
}
