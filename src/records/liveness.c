#include "records/liveness.h"

#include <fcntl.h>
#include <string.h>

#include "common/file.h"
#include "common/paths.h"
#include "common/util.h"

#define SERIES "\npsm_quiesce_up "

void liveness_mark_down(void)
{
	static const char alone[] = LIVENESS_HELP SERIES "0\n";
	AUTO_CLOSE int fd = open(METRICS_PATH, O_WRONLY | O_CLOEXEC | O_NOFOLLOW);
	AUTO_FREE char *text = NULL;
	const char *series = NULL;

	if (fd >= 0 && file_read_all(AT_FDCWD, METRICS_PATH, &text) > 0)
		series = strstr(text, SERIES);
	if (!series || pwrite(fd, "0", 1, series - text + (off_t)strlen(SERIES)) < 0)
		file_replace(METRICS_PATH, 0644, alone, strlen(alone));
}
