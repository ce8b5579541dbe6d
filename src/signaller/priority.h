/* The signaller's claim on the CPU. */
#pragma once

/*
 * Makes the calling thread real-time, where that is granted and harms nobody, and returns 0.
 * Otherwise gives it the best ordinary priority, and returns -errno. -EBUSY: it was not asked for.
 */
int priority_raise(void);
