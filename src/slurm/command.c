#include "slurm/command.h"

#include <err.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <stdarg.h>
#include <string.h>
#include <sys/wait.h>

#include "common/clock.h"
#include "common/text.h"

static char failure[512];

const char *command_failure(void)
{
	return failure;
}

int command_fail(int error, const char *format, ...)
{
	char text[sizeof(failure)];
	va_list args;

	va_start(args, format);
	vsnprintf(text, sizeof(text), format, args);
	va_end(args);
	text_escape(failure, sizeof(failure), text, strcspn(text, "\n"));
	return error;
}

char *command_word(const char *format, ...)
{
	va_list args;
	char *word;
	int length;

	va_start(args, format);
	length = vasprintf(&word, format, args);
	va_end(args);
	if (length < 0)
		errx(EXIT_FAILURE, "out of memory");
	return word;
}

void command_output_free(struct command_output *o)
{
	free(o->out);
	free(o->err);
	*o = (struct command_output){ 0 };
}

static bool steers_slurm(const char *variable)
{
	static const char *const steering[] = { "SLURM_", "SCONTROL_", "SQUEUE_", "SINFO_",
						"SRUN_" };
	/* These say where the cluster is, and who we are. */
	static const char *const needed[] = { "SLURM_CONF", "SLURM_SACK_", "SLURM_JWT=" };

	for (size_t i = 0; i < ARRAY_SIZE(needed); i++)
		if (strncmp(variable, needed[i], strlen(needed[i])) == 0)
			return false;
	for (size_t i = 0; i < ARRAY_SIZE(steering); i++)
		if (strncmp(variable, steering[i], strlen(steering[i])) == 0)
			return true;
	return false;
}

void command_prepare(void)
{
	/* For psm-quiesce, which srun too looks for by this path, on each node. */
	AUTO_FREE char *path = command_word("%s:" PSMQ_BINDIR, getenv("PATH") ?: "/usr/bin:/bin");
	char **kept = environ;

	for (char **variable = environ; *variable; variable++)
		if (!steers_slurm(*variable))
			*kept++ = *variable;
	*kept = NULL;
	setenv("PATH", path, true);
	setenv("SLURM_TIME_FORMAT", "%s", true);
	setenv("LC_ALL", "C", true);
	/* An ignored SIGCHLD is inherited, and would lose the exit statuses. */
	signal(SIGCHLD, SIG_DFL);
}

/* In a process group of its own, so that Ctrl-C is ours to handle. */
static int spawn(const char *const *words, int out, int err, pid_t *pid)
{
	posix_spawn_file_actions_t files;
	posix_spawnattr_t attributes;
	int r;

	posix_spawn_file_actions_init(&files);
	posix_spawn_file_actions_adddup2(&files, out, STDOUT_FILENO);
	posix_spawn_file_actions_adddup2(&files, err, STDERR_FILENO);
	posix_spawn_file_actions_addopen(&files, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
	posix_spawnattr_init(&attributes);
	posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP);
	r = posix_spawnp(pid, words[0], &files, &attributes, (char *const *)words, environ);
	posix_spawnattr_destroy(&attributes);
	posix_spawn_file_actions_destroy(&files);
	return -r;
}

/* Reads both pipes to their end. Returns false if the deadline came first. */
static bool collect(int out, int err, uint64_t deadline_usec, struct command_output *o)
{
	struct pollfd pipes[] = { { out, POLLIN, 0 }, { err, POLLIN, 0 } };
	size_t sizes[2];
	FILE *texts[] = { open_memstream(&o->out, &sizes[0]), open_memstream(&o->err, &sizes[1]) };
	size_t open = ARRAY_SIZE(pipes);

	if (!texts[0] || !texts[1])
		errx(EXIT_FAILURE, "out of memory");
	while (open && clock_now_usec() < deadline_usec) {
		struct timespec left = clock_timespec(usec_sub(deadline_usec, clock_now_usec()));

		if (ppoll(pipes, ARRAY_SIZE(pipes), &left, NULL) <= 0)
			continue;
		for (size_t i = 0; i < ARRAY_SIZE(pipes); i++) {
			char buffer[16384];
			ssize_t n;

			if (!pipes[i].revents)
				continue;
			n = read(pipes[i].fd, buffer, sizeof(buffer));
			if (n > 0) {
				fwrite(buffer, 1, n, texts[i]);
			} else {
				pipes[i].fd = -1;
				open--;
			}
		}
	}
	if (fclose(texts[0]) != 0 || fclose(texts[1]) != 0)
		errx(EXIT_FAILURE, "out of memory");
	return !open;
}

int command_run_within(const char *const *words, uint64_t limit_usec, struct command_output *o)
{
	AUTO_OUTPUT struct command_output unwanted = { 0 };
	int out[2] = { -1, -1 }, err[2] = { -1, -1 }, status = 0, r;
	char span[TIMESPAN_SIZE];
	bool finished = false;
	pid_t pid = 0;

	o = o ?: &unwanted;
	command_output_free(o);
	if (pipe2(out, O_CLOEXEC) < 0 || pipe2(err, O_CLOEXEC) < 0)
		r = negative_errno();
	else
		r = spawn(words, out[1], err[1], &pid);
	cleanup_close(&out[1]);
	cleanup_close(&err[1]);
	if (r == 0)
		finished = collect(out[0], err[0], clock_now_usec() + limit_usec, o);
	cleanup_close(&out[0]);
	cleanup_close(&err[0]);
	if (r != 0)
		return command_fail(-ENOEXEC, "cannot run %s: %s", words[0], strerror(-r));

	if (!finished)
		kill(-pid, SIGKILL);
	while (waitpid(pid, &status, 0) < 0 && errno == EINTR)
		;
	if (!finished)
		return command_fail(-ETIMEDOUT, "%s did not finish within %s", words[0],
				    timespan_format(span, limit_usec));
	if (status != 0)
		return command_fail(-EREMOTEIO, "%s failed: %s", words[0],
				    o->err[0] ? o->err : o->out);
	return 0;
}
