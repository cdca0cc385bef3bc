perfconvctl(1) "perfconv"

# NAME

perfconvctl - record profiles, and export those of perfconvd

# SYNOPSIS

*perfconvctl* [*--socket* _PATH_ | *--store* _DIR_] _COMMAND_ ...

# DESCRIPTION

*perfconvctl* reads the samples of a running *perfconvd*(8) or of a store on
disk, and shows them or writes them in a viewer's format. It also records single
commands and imports the recordings of *perf*(1), neither of which needs the
service.

Results go to stdout. The source, the span of time and other notes go to stderr.

# OPTIONS

These may stand before or after the command. Without *--socket*, *--store* or
*PERFCONV_SOCKET*, and with no daemon listening, _./perfconv.store_ is read.

*--socket* _PATH_
	Ask the daemon on this socket. The system's daemon answers root and the
	group *perfconv*.

*--store* _DIR_
	Use this store, one segment file of it, or an exported one, through a private
	daemon that has your privileges and ends with the command.

*-h*, *--help*
	Explain the program, or the command.

*--version*
	Show the version.

# COMMANDS

## status

Shows what is being sampled and what is stored. Lost samples, cut stacks and
unnamed addresses are listed by cause, each with a remedy.

*--json*
	Print a JSON object, with every problem.

## record

*record* [_OPTION_]... *--* _COMMAND_ [_ARG_]...++
*record* [_OPTION_]... *--pid* _PID_...++
*record* [_OPTION_]... *--unit* _NAME_++
*record* [_OPTION_]... *--cgroup* _DIR_

Samples a command from its first instruction, or running processes, with their
children. The samples become a new _run_ in *--store*, by default
_./perfconv.store_. Ctrl-C ends the command and keeps the run. Without privilege
only user space is sampled.

*-F*, *--frequency* _HZ_
	Samples a second. The default is 999.

*-e*, *--event* _NAME_
	An event, as perf names it; repeatable. The default is *cpu-clock*.

*--backend* _NAME_
	How to sample: *auto*, *bpf* or *perf*.

*--off-cpu*
	Also record time spent blocked, as the event *off-cpu*.

*--runtimes* _LIST_
	Read the functions of *python*, *ruby*, *php*, *jvm* and *js* programs, or *none*. The
	default is *all*.

*--heap*
	Also sample the command's allocations, as the event *heap*.

*--heap-interval* _BYTES_
	The mean number of bytes between heap samples, or 1 for every allocation.
	The default is 512K. It implies *--heap*.

*--pid* _PID_
	Sample this process and its present and later children, until it ends or
	until Ctrl-C. Repeat it, or give a list, for several.

*--unit* _NAME_
	Sample this running systemd unit until Ctrl-C.

*--cgroup* _DIR_
	Sample this cgroup and those below it until Ctrl-C.

*--duration* _DURATION_
	With *--pid*, *--unit* or *--cgroup*, stop after this long, such as *30s*.

## export

*export* *--format* _FORMAT_ [_OPTION_]... [_SELECTION_]

Writes the selected samples in a viewer's format.

*--format* _FORMAT_
	One of the *FORMATS* below.

*-o*, *--output* _FILE_
	Write here rather than to stdout. The file appears only when it is whole,
	and is compressed if its name ends in _.gz_ or _.zst_.

*--merge* _FILE_
	For *eventlog*: splice the samples into this log of a Haskell program.

*--stacks*
	For *eventlog*: add call stacks, as cost-centre samples.

*--mapfile* _FILE_
	For *heatmap*: the map file of bfd, gold or lld, to mark hot and cold code.

*--title* _TEXT_
	For *heatmap*: the heading.

*--max-x* _DURATION_
	For *heatmap*: the length of the time axis.

*--max-y* _SIZE_
	For *heatmap*: the length of the address axis, or its end as *0x*_ADDRESS_.

*--turbo-json* _FILE_
	For *turbolizer*: a file that V8 wrote under --trace-turbo in the same run.

*--annotate*
	For *turbolizer*: print the disassembly with counts instead.

## import

*import* _FILE_ [*--symfs* _DIR_]

Adds a recording to *--store*, by default _./perfconv.store_, as a new run.
_FILE_ is perf.data or the text of *perf script*, perhaps compressed with gzip
or zstd; *-* is stdin. An import that fails leaves the store as it was.

*--symfs* _DIR_
	Also look for binaries and debug files under this folder.

## convert

*convert* _FILE_ *--format* _FORMAT_ [_OPTION_]... [_SELECTION_]

*import* and *export* in one, with the options of both. It keeps no store.

*--symfs* _DIR_
	As for *import*.

## list

*list* _WHAT_ [_SELECTION_]

Lists the *runs*, *processes*, *threads*, *events*, *binaries*, *units*,
*containers*, *hosts* or *labels* that have samples. A binary counts the samples
whose leaf frame is in it.

*--json*
	Print a JSON array, which has more fields than the table.

## top

*top* [_OPTION_]... [_SELECTION_]

Shows what cost the most. SELF is the cost in a function itself, and TOTAL
includes all that it calls.

*--by* _WHAT_
	*function* (the default), *line*, *binary*, *process*, *thread*, *comm*,
	*unit*, *cgroup*, *container*, *pod*, *namespace*, *host*, *wait* or
	*label:*_KEY_. A process or thread also has its user and kernel time. The kinds
	of *wait* are lock, disk, network, poll, sleep, child and other; its event is
	*off-cpu*, or else *wall*, which adds the row running.

*--sort* _COST_
	*self* (the default) or *total*.

*--limit* _N_
	The rows to show, or 0 for all. The default is what fits the terminal, else
	100.

*--follow*
	Refresh every second until q or Ctrl-C. It shows the last 10 seconds, unless
	the selection names a time or a run.

*--json*
	Print JSON; with *--follow*, one line for each refresh.

## calls

*calls* _FUNCTION_ [_OPTION_]... [_SELECTION_]

Shows who calls a function and what it calls, as shares of its total. A
recursion counts once for each caller and callee. _FUNCTION_ is a name as *top*
shows it, its last parts, or a glob; a C++ function needs no types or
parameters. A file or binary may follow, as in 'run (cart/jobs.py)'.

*--limit* _N_
	The callers to show, and the callees, or 0 for all. The default is 15.

*--json*
	Print JSON, with all of them.

## source

*source* _FUNCTION_ [_OPTION_]... [_SELECTION_]

Shows a function's source with the cost of each line. _FUNCTION_ is as for
*calls*. The text is read with your access, with a warning if it may have
changed. Without it, only lines and costs are shown.

*--source-dir* _DIR_
	Look for source files under this folder first; repeatable.

*--json*
	Print JSON.

## diff

*diff* *--base* '_SELECTION_' [_OPTION_]... [_SELECTION_]

Shows which functions cost more or less than in the base. Functions are matched
by name. The base shares only *--event*, *--frames* and *--fleet* with the
selection.

*--base* '_SELECTION_'
	What to compare with, such as '--run 1'.

*--by* _WHAT_
	As for *top*.

*--per* _WHAT_
	How to scale the base: *second*, by the time sampled (the default for times);
	*work*, by what most functions changed by (for runs); or *run*, not at all
	(for the heap).

*--drift* _PERCENT_
	How much the machine's speed may vary. The default is 50.

*--fail-above* _PERCENT_
	Exit with 1 if a function significantly rose by more than this.

*--limit* _N_
	As for *top*.

*--json*
	Print JSON.

*--format* *flamegraph*
	Write a differential flame graph instead.

*-o*, *--output* _FILE_
	With *--format*, write here rather than to stdout.

## explain

*explain* [_OPTION_]... [_SELECTION_]

Finds spikes, lasting steps and, with *--event heap*, leaks. For each it shows
the program, the time, the size, the call path that accounts for it, what else
changed just then, and a command that shows the evidence. Give it time to compare
with, as in *--since 7d*. The exit status is 0 whether or not it finds anything.

*--limit* _N_
	Episodes to show, or 0 for all. The default is 20.

*--follow*
	Keep looking, and print each new episode once. Without a time or a run in
	the selection, it looks at the last hour.

*--json*
	Print JSON; with *--follow*, one line for each episode.

## ui

*ui* [*--port* _N_] [*--source-dir* _DIR_]... [_SELECTION_]

Serves a timeline and flame graphs to a browser on this machine, until it is
interrupted. The address that it prints holds a secret token: whoever has it
sees all that you can. The selection is only what the page shows first.

*--source-dir* _DIR_
	Let the page show the source files under this folder; repeatable. It is
	given no others.

*--port* _N_
	Listen on this port of 127.0.0.1, rather than on any free one.

## symbolize

*symbolize* [_FILE_|_DIR_]... [*--json*]

Gives stored samples the names, lines and inlined calls from these binaries or
debug files, or from those below these folders. They are matched by build ID, so
the program may be gone. A file of another build is refused, and nothing is
changed. Without any, the daemon searches the usual places, such as
_/usr/lib/debug_. A daemon that ships to a fleet store names the frames there
too.

*--json*
	Print a JSON object.

## check

Verifies every segment of a store: it runs SQLite's integrity check, unpacks
every block and follows every reference. It exits with 1 if it finds a problem.

*--json*
	Print a JSON object.

# SELECTION

A sample must match all the options that are given. Without *--since*, *--run*
or *--all*, the selection is the last run of a recorded store, or the last 15
minutes of a daemon's data.

*--since* _T_
	Samples at this time or later. _T_ is *10m* (that long ago), *03:10*,
	'*yesterday 03:10*', '*2026-12-24 03:10:05*', RFC 3339, or *@*_UNIXSECONDS_.

*--until* _T_
	Samples before this time.

*--run* _N_
	One run of a recorded store.

*--all*
	The whole store.

*--pid* _N_
	This process; repeat it for any of several.

*--tid* _N_
	This thread; likewise.

*--comm* _GLOB_
	The name of the thread, or of its process.

*--binary* _GLOB_
	The leaf frame's file: its base name, or its path if _GLOB_ has a slash.

*--unit* _NAME_
	A systemd unit; _.service_ may be left out.

*--cgroup* _GLOB_
	The cgroup's path.

*--container* _GLOB_
	A container's name, or its id or the start of that.

*--pod* _GLOB_
	A Kubernetes pod's name.

*--namespace* _NAME_
	A Kubernetes namespace.

*--label* _KEY_=_VALUE_
	A label, such as *host*; repeat it for all of several.

*--through* _GLOB_
	Stacks that hold such a function; repeat it for all of several.

*--without* _GLOB_
	Stacks that hold no such function; repeatable.

*--frames* *all*|*app*
	*app* leaves out the frames of the kernel, the C library and language
	runtimes. Their cost goes to the innermost frame that remains. The default is
	*all*, but *app* for the table of *top* with the event *off-cpu* or *wall*.

*--event* _NAME_
	One event. Unlike events are never summed: without this, whatever holds one
	event takes *cpu-clock*, else *task-clock*, else *cycles*, else the one with
	most samples. *wall* is CPU time and *off-cpu* together, where both were
	recorded. A wait counts for its part within the selected time, even if it
	has not ended.

*--fleet*
	The samples of all hosts, from the daemon's ClickHouse store.

# FORMATS

*flamegraph*
	One HTML page, for any browser.

*heaptrack*
	For heaptrack_gui and heaptrack_print. For CPU events, calls are samples.

*eventlog*
	A GHC eventlog, for ThreadScope and ghc-events.

*perfetto*
	A trace for Perfetto.

*firefox*
	A profile for the Firefox Profiler.

*pprof*
	For go tool pprof, and for Go's profile-guided optimization.

*otlp*
	An OpenTelemetry request with profiles.

*heatmap*
	An SVG image of one binary's addresses against time.

*turbolizer*
	V8's own file, with counts of samples added.

*bolt*
	One binary's profile, for llvm-bolt.

*sqlite*
	Plain tables, for the sqlite3 shell.

*store*
	One file with all events of the selection and nothing of other processes, to
	open with *--store*.

*folded*
	A line for each stack, for flame graph tools.

# ENVIRONMENT

*PERFCONV_SOCKET*
	The default of *--socket*, in place of _/run/perfconv/perfconvd.sock_.

*NO_COLOR*
	If it is not empty, tables have no colours.

*TMPDIR*
	Where private daemons have their sockets and scratch files.

# EXIT STATUS

0 when done, 1 on failure or when nothing matches, and 2 for a mistake on the
command line. *record* exits with the status of its command.

# EXAMPLES

See what a service did last night:

```
perfconvctl export --format flamegraph -o night.html \\
    --unit nginx --since 03:10 --until 03:20
```

Compare two builds:

```
perfconvctl record -- ./old
perfconvctl record -- ./new
perfconvctl diff --store perfconv.store --base '--run 1' --run 2
```

Open a recording of perf in heaptrack:

```
perfconvctl convert perf.data --format heaptrack -o heaptrack.app.gz
```

# SEE ALSO

*perfconvd*(8), *perfconvd.conf*(5), *perf*(1), and the full manual in
_docs/_ of the source, or _/usr/share/doc/perfconv/_.
