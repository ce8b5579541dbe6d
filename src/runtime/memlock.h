/* Makes the process able to work while the root file system is away: promise 7. */
#pragma once

/* What the limit on file descriptors has room for. */
struct budget {
	unsigned ranks, status_files;
};

/* Before any thread starts. Warns of what is refused. */
struct budget memlock_prepare(void);

/* Gives back the memory that has been freed, which would otherwise stay locked. */
void memlock_trim(void);

/* Locks the code of libraries that have been loaded since. */
void memlock_lock_libraries(void);
