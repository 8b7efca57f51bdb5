#!/usr/bin/env bash
# Runs a command beside a Slurm of one node. That lives in namespaces of its own, with no route out, and ends
# with the command.
set -euo pipefail
if [[ -z ${SLURM_CONF:-} || $$ != 1 ]]; then
  as_root=()
  ((EUID == 0)) || as_root=(--map-root-user)
  state=$(mktemp -d)
  trap 'rm -rf "$state"' EXIT
  SLURM_CONF=$state/slurm.conf PATH=$PATH:/usr/sbin unshare "${as_root[@]}" --net --uts --pid --fork --kill-child \
    --mount-proc "$0" "$@"
  exit
fi

state=$(dirname "$SLURM_CONF")
hostname localhost
ip link set lo up
# Slurm's resolver and UCX need an interface besides the loopback. This one leads nowhere.
ip link add eth0 type bridge
ip addr add 10.77.0.1/24 dev eth0
ip link set eth0 up
cat >"$SLURM_CONF" <<END
ClusterName=test
SlurmctldHost=localhost(127.0.0.1)
AuthType=auth/none
CredType=cred/none
ProctrackType=proctrack/pgid
SlurmdParameters=config_overrides
StateSaveLocation=$state
SlurmdSpoolDir=$state
TmpFS=$state
SlurmctldPidFile=$state/controller.pid
SlurmdPidFile=$state/node.pid
NodeName=localhost NodeAddr=127.0.0.1 CPUs=8
PartitionName=all Nodes=localhost Default=YES
END
slurmctld -D >"$state/log" 2>&1 &
slurmd -D >>"$state/log" 2>&1 &
for _ in {1..100}; do
  [[ $(sinfo --noheader --format=%t 2>/dev/null) != idle ]] || { "$@" && exit 0 || exit; }
  sleep 0.2
done
cat "$state/log" >&2
exit 1
