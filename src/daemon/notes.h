/* Reads the guard's notes, and passes each to whoever it concerns. */
#pragma once

#include "common/port.h"

struct daemon;

int notes_init(struct daemon *d);

/* Handles the notes that are waiting. Not to be called from anything that handles one. */
void notes_drain(struct daemon *d);

/* The same, after bringing the guard up to date and having it read these ports. */
void notes_catch_up(struct daemon *d, portset ports);
