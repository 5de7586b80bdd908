# A gateway on this host's network, for a cluster in a box. Doors lead in to the API server, and out
# to the link port. scripts/with-gateway sources this, and sets `work`, `build` and `flags`.
# shellcheck shell=bash disable=SC2154

cluster=${NACRE_CLUSTER:-$work/cluster}
namespace=gateway-$$
doors=()

cluster_rig() {
    "$root/tests/rigs/cluster" "$1" "$cluster" "${@:2}"
}

# open_door in|out PORT: sets `port`. In a session of its own, as the gateway is.
open_door() {
    local answer
    exec {answer}< <(exec setsid "$root/tests/rigs/cluster" door "$cluster" "$@" </dev/null)
    doors+=($!)
    read -r -u "$answer" port
    exec {answer}<&-
}

cluster_up() {
    local port

    cluster_rig up
    PATH=$PATH:$(cluster_rig programs)
    export KUBECONFIG=$work/kubeconfig KUBECACHEDIR=$work/cache

    open_door in 6443
    cp "$cluster/kubeconfig" "$KUBECONFIG"
    kubectl config set-cluster rig --server "https://127.0.0.1:$port" --tls-server-name 10.97.0.1
    kubectl config set-context rig --namespace "$namespace"
    kubectl create namespace "$namespace"

    flags+=(--link-host 10.97.0.1 --link-port 0 --pod-user-namespace never)
    flags+=(--supervisor-image "$(cluster_rig import "$build/images/nacre-supervisor.tar")")
    flags+=(--sandbox-image localhost/debian --kubeconfig "$KUBECONFIG")
} >/dev/null

cluster_admit_pods() {
    local port
    open_door out "$(cat "$work"/state/openshell/nacre/*/kubernetes/link-port)"
}

cluster_down() {
    kill "${doors[@]}" 2>/dev/null || true
    if [[ ${NACRE_CLUSTER:-} ]]; then
        cluster_rig run kubectl delete namespace "$namespace" --wait=false &>/dev/null || true
    else
        cluster_rig down
    fi
}
