/* Writes the metrics and the totals after a change, and never on a timer while nothing happens. */
#pragma once

struct daemon;

int publish_init(struct daemon *d);
void publish_soon(struct daemon *d);
void publish_now(struct daemon *d);
