perfconvd.conf(5) "perfconv"

# NAME

perfconvd.conf - settings of the continuous profiler

# SYNOPSIS

_/etc/perfconv/perfconvd.conf_

# DESCRIPTION

Each line is _key_ *=* _value_, and *#* begins a comment. There are no sections.
An unknown key is an error. Each key is also an option of *perfconvd*(8), and
the command line wins. After a change, run *systemctl reload perfconvd*.

A _BOOLEAN_ is *true* or *false*. A _SIZE_ is a number of bytes, perhaps with
*K*, *M* or *G* for powers of 1024. A _DURATION_ is like *90s*, *1h30m* or
*30d*.

# SAMPLING

*backend* = *auto*|*bpf*|*perf*
	How samples are taken. The default, *auto*, is *bpf* where the kernel allows
	it, else *perf*. *bpf* is cheaper, and copies deeper stacks.

*frequency* = _HZ_
	Samples a second on each busy CPU. The default is 49.

*event* = _NAME_
	What to sample, by perf's names, such as *cycles*, *page-faults* or
	*sched:sched_switch*; repeatable. The default is *cpu-clock*.

*off-cpu* = _BOOLEAN_
	Also record where threads block and for how long, as the event *off-cpu*.
	This needs *bpf*. The default is *false*.

*runtimes* = _LIST_
	The runtimes whose programs' functions are read: *all*, which is the
	default, *none*, or a list of *python*, *ruby*, *php*, *jvm* and *js*.
	All but *jvm* need *bpf*.

*pid* = _PID_
	Sample this process, with its threads and later children, rather than the
	whole host; repeatable. Children that live less than one period are missed.

*cgroup* = _DIR_
	Sample this cgroup's folder and those below it, rather than the whole host;
	repeatable. Several scopes are a union.

*no-collect* = _BOOLEAN_
	Take no samples, delete nothing, and only serve the store. The default is
	*false*.

*no-heap* = _BOOLEAN_
	Take no heap samples from programs that run with _libperfconv-heap.so_. The
	default is *false*.

*heap-rate* = _N_
	The most heap records a second from each user. The default is 1000.

*label* = _KEY_=_VALUE_
	Put this on every sample; repeatable, up to 24 times. The label *host* is the
	host's name unless it is set here.

*debuginfod* = _URLS_
	Fetch missing debug files from these servers, separated by spaces. By
	default none is asked.

# STORING AND SERVING

*store* = _DIR_
	The folder of the samples. The default is _/var/lib/perfconv_. The service
	may write only there, so another folder needs *ReadWritePaths=* in the unit.

*max-size* = _SIZE_
	The most that the store may take, with its logs and caches; at least 8M. Old
	samples are thinned, with their totals kept, and only then deleted. The
	default is 1G.

*max-age* = _DURATION_
	Samples that are older are deleted. It needs a unit, and is at least 10s. The
	default is 30d.

*socket* = _PATH_
	Where *perfconvctl*(1) connects. The default is
	_/run/perfconv/perfconvd.sock_.

# KUBERNETES

*kubernetes* = _BOOLEAN_
	Name each sample's namespace, pod and container, from the names of the
	kubelet's log files. The default is *false*.

*kubernetes-logs* = _DIR_
	The folder that has the kubelet's _pods_ and _containers_. The default is
	_/var/log_.

*pod-label* = _KEY_
	A label of its pod to put on each sample. It may be repeated, up to 16 times,
	and needs *kubernetes-api*.

*kubernetes-api* = _URL_
	The API server to watch for those labels. While it is down, only labels are
	missing.

*kubernetes-api-credentials* = _FILE_
	Holds the token for it, and is read again for each request.

*kubernetes-api-ca* = _FILE_
	Certificates to trust for it, instead of the system's.

*kubernetes-node* = _NAME_
	This node's name there. The default is the label *host*.

# FLEET

Nothing leaves the host unless one of these says so.

*listen* = _ADDR_:_PORT_
	A TCP address that serves pprof and Prometheus metrics, and nothing else.
	Without a token, every local user can read it.

*listen-token-file* = _FILE_
	Holds the bearer token that requests to that address must have. It is needed
	for any address beyond loopback.

*clickhouse* = _URL_
	The ClickHouse server that gets this host's samples, and answers
	*perfconvctl --fleet*.

*clickhouse-credentials* = _FILE_
	Holds _USER_:_PASSWORD_ for that server. Only root need be able to read it.

*pyroscope* = _URL_
	A Pyroscope server to push profiles to.

*pyroscope-credentials* = _FILE_
	Holds _USER_:_PASSWORD_ for that server.

*pyroscope-tenant-file* = _FILE_
	Holds the tenant's id for that server.

*otlp* = _URL_
	The HTTP port of an OpenTelemetry receiver to send profiles to.

*otlp-credentials* = _FILE_
	Holds _USER_:_PASSWORD_, or a bearer token, for that receiver.

*tls-ca* = _FILE_
	Certificates to trust for shipping over HTTPS, instead of the system's.

*ship-window* = _DURATION_
	Samples are shipped as sums over windows of this length, in whole seconds that
	divide an hour. The default is 10s.

# EXAMPLE

```
frequency = 99
cgroup = /sys/fs/cgroup/system.slice
label = region=eu-west
max-size = 4G
```

# SEE ALSO

*perfconvd*(8), *perfconvctl*(1)
