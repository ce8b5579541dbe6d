/*
 * rank [NODE...]: a process that opens the nodes, prints "ready" and sleeps. It prints "CONT" for
 * each SIGCONT, so that a test can tell whether it was ever signalled.
 */
#include <err.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

static void say(const char *line)
{
	if (write(STDOUT_FILENO, line, strlen(line)) < 0)
		_exit(1);
}

static void on_cont(int signal)
{
	say("CONT\n");
}

int main(int argc, char **argv)
{
	sigaction(SIGCONT, &(struct sigaction){ .sa_handler = on_cont }, NULL);
	for (int i = 1; i < argc; i++)
		if (open(argv[i], O_RDONLY | O_CLOEXEC) < 0)
			err(1, "%s", argv[i]);
	say("ready\n");
	for (;;)
		pause();
}
