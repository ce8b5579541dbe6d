/* Makes the process able to work while the root file system is away: promise 7. */
#pragma once

/* Before any thread starts. Warns of what is refused. Returns how many descriptors it may have. */
unsigned resident_prepare(void);

/* Locks the code of libraries that have been loaded since. */
void resident_lock_libraries(void);
