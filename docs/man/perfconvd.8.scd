perfconvd(8) "perfconv"

# NAME

perfconvd - continuous profiler

# SYNOPSIS

*perfconvd* [_OPTION_]...

# DESCRIPTION

*perfconvd* samples the whole host, or the given processes and cgroups. It
unwinds and names each stack on the spot, keeps the samples in a store of
bounded size, and serves them on a Unix socket to *perfconvctl*(1).

It runs in the foreground and logs to stderr. Usually systemd starts it, as
*perfconvd.service*.

A small parent process holds the capabilities that sampling needs. Its child,
which has none, does all parsing, storing and serving, and is replaced if it
crashes. Root and the group *perfconv* may connect to the socket, and *see the
stacks of every process*.

# OPTIONS

All but *--config*, *--help* and *--version* are also keys of the config file,
and *perfconvd.conf*(5) has their defaults and details. The command line wins.

*--config* _FILE_
	Read this file rather than _/etc/perfconv/perfconvd.conf_.

*--store* _DIR_
	Keep samples here.

*--socket* _PATH_
	Serve them here.

*--backend* *auto*|*bpf*|*perf*
	How to take samples.

*--frequency* _HZ_
	Samples a second on each busy CPU.

*--event* _NAME_
	What to sample, as perf names it; repeatable.

*--off-cpu*
	Also record time spent blocked.

*--runtimes* _LIST_
	Read the functions of *python*, *ruby*, *php*, *jvm* and *js* programs, or *none*.

*--pid* _PID_
	Sample this process and its later children; repeatable.

*--cgroup* _DIR_
	Sample this cgroup's folder and those below it; repeatable.

*--no-collect*
	Only serve the store.

*--no-heap*
	Take no heap samples from programs.

*--heap-rate* _N_
	The most heap records a second from each user.

*--max-size* _SIZE_
	The most that the store may take.

*--max-age* _DURATION_
	Delete samples that are older.

*--label* _KEY_=_VALUE_
	Put this on every sample; repeatable.

*--kubernetes*
	Name each sample's namespace, pod and container.

*--kubernetes-logs* _DIR_
	The folder that has the kubelet's _pods_ and _containers_.

*--pod-label* _KEY_
	Put this label of its pod on each sample; repeatable.

*--kubernetes-api* _URL_
	Watch this API server for those labels.

*--kubernetes-api-credentials* _FILE_
	The token for it.

*--kubernetes-api-ca* _FILE_
	Trust these certificates for it.

*--kubernetes-node* _NAME_
	This node's name there.

*--debuginfod* _URLS_
	Fetch debug files from these servers.

*--listen* _ADDR_:_PORT_
	Serve pprof and metrics over TCP.

*--listen-token-file* _FILE_
	The bearer token for that.

*--clickhouse* _URL_
	Ship samples to this fleet store.

*--clickhouse-credentials* _FILE_
	The user and password for it.

*--pyroscope* _URL_
	Push profiles to this Pyroscope server.

*--pyroscope-credentials* _FILE_
	The user and password for it.

*--pyroscope-tenant-file* _FILE_
	The tenant's id for it.

*--otlp* _URL_
	Send profiles to this OpenTelemetry receiver.

*--otlp-credentials* _FILE_
	The user and password, or the token, for it.

*--tls-ca* _FILE_
	Trust these certificates for shipping.

*--ship-window* _DURATION_
	Ship sums over windows of this length.

*-h*, *--help*
	List the options.

*--version*
	Show the version.

# SIGNALS

*SIGTERM*, *SIGINT*
	Store what has been sampled, and stop.

*SIGHUP*
	Read the config file again. If it has a mistake, the old settings stay.

# ENVIRONMENT

*PERFCONV_LABELS*
	In the environment of a sampled process, not the daemon's: up to 8 labels for
	that process, as _KEY_=_VALUE_[,_KEY_=_VALUE_]... The daemon's own labels
	take precedence.

# FILES

_/etc/perfconv/perfconvd.conf_
	The settings.

_/var/lib/perfconv/_
	The store: SQLite files that each hold a stretch of time. Any _.db_ file can be
	copied elsewhere and read with *perfconvctl --store*.

_/run/perfconv/perfconvd.sock_
	The socket, which speaks HTTP/1.1.

_/run/perfconv/perfconvd.sock.heap_
	The socket for heap samples, from programs that run with _libperfconv-heap.so_.

# EXIT STATUS

0 after a clean stop, 1 on failure, and 2 for a mistake in the options or the
config file.

# SEE ALSO

*perfconvctl*(1), *perfconvd.conf*(5), and the full manual in _docs/_ of the
source, or _/usr/share/doc/perfconv/_.
