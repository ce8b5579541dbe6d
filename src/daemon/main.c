/* psm-quiesced: its arguments, and the order in which it starts and ends. */
#include <getopt.h>
#include <signal.h>
#include <string.h>
#include <sys/stat.h>
#include <sysexits.h>
#include <systemd/sd-daemon.h>

#include "common/paths.h"
#include "daemon/condition.h"
#include "daemon/dispatch.h"
#include "records/liveness.h"
#include "runtime/log.h"
#include "runtime/memlock.h"
#include "signaller/keeper.h"

static const char usage[] =
	"Usage: psm-quiesced [--config FILE] [--check-config]\n"
	"\n"
	"Stops PSM jobs while their InfiniBand or Omni-Path link is down, and resumes them.\n"
	"\n"
	"  --config FILE    read FILE and FILE.d/*.conf (default " PSMQ_CONFIG_FILE ")\n"
	"  --check-config   print the merged settings and exit; needs no root\n"
	"  --help           print this\n"
	"  --version        print the version\n";

static const int handled_signals[] = { SIGHUP, SIGINT, SIGQUIT, SIGTERM };
/* Ctrl-Z on a daemon run by hand would leave its ranks stopped. */
static const int ignored_signals[] = { SIGPIPE, SIGTSTP, SIGTTIN, SIGTTOU, SIGUSR1, SIGUSR2 };

static int on_signal(sd_event_source *source, const struct signalfd_siginfo *info, void *data)
{
	struct daemon *d = data;

	if (info->ssi_signo != SIGHUP)
		return sd_event_exit(d->loop, 0);
	reload_start(&d->reload);
	return 0;
}

/* Before any thread starts, so that all inherit the mask. */
static int take_signals(struct daemon *d)
{
	sigset_t set;
	int r = 0;

	for (size_t i = 0; i < ARRAY_SIZE(ignored_signals); i++)
		signal(ignored_signals[i], SIG_IGN);
	sigemptyset(&set);
	for (size_t i = 0; i < ARRAY_SIZE(handled_signals) && r >= 0; i++) {
		sigaddset(&set, handled_signals[i]);
		sigprocmask(SIG_BLOCK, &set, NULL);
		r = sd_event_add_signal(d->loop, NULL, handled_signals[i], on_signal, d);
	}
	return r;
}

/* With the ledger gone, a crash would strand the ranks and a second daemon could start. */
static int on_ledger_changed(sd_event_source *source, const struct inotify_event *event, void *data)
{
	struct daemon *d = data;
	struct stat ours, named;

	if (fstat(d->ledger.fd, &ours) == 0 && stat(LEDGER_PATH, &named) == 0 &&
	    ours.st_ino == named.st_ino)
		return 0;
	log_error(LEDGER_PATH " was removed, and no rank may be stopped without it; exiting");
	return sd_event_exit(d->loop, EXIT_FAILURE);
}

static int open_ledger(struct daemon *d)
{
	int r;

	umask(022);
	if (mkdir(RUN_DIR, 0755) < 0 && errno != EEXIST)
		r = negative_errno();
	else
		r = ledger_open(&d->ledger, LEDGER_PATH);
	if (r == 0 && d->ledger.found == LEDGER_NEW && rescue_follows_a_crash())
		ledger_set_doubt(d->ledger.file, true);
	if (r == -EBUSY)
		log_error("Another psm-quiesced is running: it has the lock on " LEDGER_PATH);
	else if (r < 0)
		log_errno(r, "Cannot open " LEDGER_PATH ", and no rank may be stopped without it%s",
			  r == -EACCES ? " (only root can run the daemon)" : "");
	else if (d->ledger.found == LEDGER_OTHER_BOOT)
		log_warning("The ledger was from another boot, and has been emptied");
	else if (d->ledger.file->in_doubt)
		log_warning("The ledger is damaged, lost or from a later release, so every rank "
			    "that is found stopped will be resumed");
	return r;
}

static int assemble(struct daemon *d, struct budget budget)
{
	uint64_t watchdog_usec;
	int r;

	if (sd_watchdog_enabled(0, &watchdog_usec) > 0)
		watchdog_usec /= 2;
	else
		watchdog_usec = USEC_NEVER;
	r = signaller_start(d->ledger.file, budget.status_files, watchdog_usec, &d->signaller);
	return r < 0 ? r : dispatch_init(d, budget.ranks);
}

static int take_over(struct daemon *d, bool were_stopped)
{
	bool same_boot = d->ledger.found != LEDGER_OTHER_BOOT;
	int r = sd_event_add_inotify(d->loop, NULL, LEDGER_PATH, IN_ATTRIB | IN_MOVE_SELF,
				     on_ledger_changed, d);

	if (r < 0)
		return r;
	dispatch_configure(d);
	history_open(&d->records.events.history, HISTORY_PATH, same_boot);
	if (same_boot)
		store_load(&d->records, &d->ports, were_stopped, clock_now_usec());
	if ((r = recorder_init(&d->recorder)) < 0)
		return r;
	events_emit(&d->records.events, EVENT_START, clock_now_usec(), NULL,
		    "psm-quiesced " PSMQ_VERSION " started in mode %s",
		    mode_name(d->records.health.mode));
	if (signaller_priority_error(d->signaller))
		log_info("Cannot run SCHED_FIFO (%s), so on busy cores a stop may be milliseconds "
			 "late",
			 signaller_priority_error(d->signaller) == -EBUSY
				 ? "it could keep cgroup v2's cpu controller from being turned on"
				 : strerror(-signaller_priority_error(d->signaller)));
	holds_inherit(&d->holds);
	port_table_rescan(&d->ports);
	recorder_update(&d->recorder, clock_now_usec()); /* it reads which ports to expect */
	return sockets_new(d->loop, dispatch_request, d, &d->sockets);
}

static void finish(struct daemon *d)
{
	sd_notify(0, "STOPPING=1");
	sockets_remove();
	d->exiting = true;
	rank_table_flush(&d->ranks);
	signaller_order(d->signaller, (struct order){ .kind = ORDER_SHUT_DOWN });
	events_emit(&d->records.events, EVENT_EXIT, clock_now_usec(), NULL,
		    "psm-quiesced is exiting");
	condition_store(d);
	keeper_hand_over(&d->ledger);
	recorder_finish(&d->recorder);
}

static int run(const char *path)
{
	static struct daemon daemon;
	static struct settings *settings;
	struct daemon *d = &daemon;
	char error[SETTINGS_MESSAGE_SIZE];
	struct budget budget;
	unsigned held;
	int r;

	/* Bad settings end the daemon, but not before it has resumed what a predecessor held. */
	bool bad_settings = settings_load(path, &settings, error) < 0;
	int failure = bad_settings ? EX_CONFIG : EXIT_FAILURE;

	if (bad_settings)
		log_error("%s", error);
	budget = memlock_prepare();
	if ((r = sd_event_new(&d->loop)) < 0 || (r = take_signals(d)) < 0 ||
	    (r = log_start()) < 0) {
		log_errno(r, "Cannot start");
		return failure;
	}
	if ((r = open_ledger(d)) < 0) {
		if (r != -EBUSY)
			liveness_mark_down();
		return failure;
	}
	if ((r = assemble(d, budget)) < 0) {
		log_errno(r, "Cannot start");
		liveness_mark_down();
		keeper_hand_over(&d->ledger);
		return failure;
	}
	d->reload.path = path;
	held = rank_table_inherit(&d->ranks);
	if (!bad_settings && ((r = reload_init(&d->reload, d->loop, settings)) < 0 ||
			      (r = take_over(d, held > 0)) < 0))
		log_errno(r, "Cannot start");
	if (bad_settings || r < 0) {
		signaller_order(d->signaller, (struct order){ .kind = ORDER_SHUT_DOWN });
		liveness_mark_down();
		keeper_hand_over(&d->ledger);
		return failure;
	}

	r = sd_event_loop(d->loop);
	if (r < 0)
		log_errno(r, "The event loop failed");
	finish(d);
	return r == 0 ? EXIT_SUCCESS : failure;
}

static void print_warning(const char *message)
{
	fprintf(stderr, "%s\n", message);
}

static int check_config(const char *path)
{
	char error[SETTINGS_MESSAGE_SIZE];
	struct settings *settings;

	if (settings_load(path, &settings, error) < 0) {
		fprintf(stderr, "%s\n", error);
		return EX_CONFIG;
	}
	settings_resolve_users(settings, NULL, print_warning);
	settings_print(settings, stdout);
	settings_free(settings);
	return fflush(stdout) == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}

int main(int argc, char **argv)
{
	static const struct option options[] = {
		{ "config", required_argument, NULL, 'c' },
		{ "check-config", no_argument, NULL, 'k' },
		{ "help", no_argument, NULL, 'h' },
		{ "version", no_argument, NULL, 'v' },
		{ 0 },
	};
	const char *path = NULL;
	bool check = false;
	int option, status;

	while ((option = getopt_long(argc, argv, "h", options, NULL)) != -1 && option != '?') {
		if (option == 'h' || option == 'v') {
			fputs(option == 'h' ? usage : "psm-quiesced " PSMQ_VERSION "\n", stdout);
			return EXIT_SUCCESS;
		}
		path = option == 'c' ? optarg : path;
		check |= option == 'k';
	}
	if (option == '?' || optind < argc) {
		fputs(usage, stderr);
		return 2;
	}
	if (check)
		return check_config(path);
	status = run(path);
	log_flush();
	return status;
}
