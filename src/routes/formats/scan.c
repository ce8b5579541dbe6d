#include "routes/formats/scan.h"

const uint8_t scan_digits[256] = {
	['0'] = 1, 2,  3,  4,  5,  6,          7,  8,  9,  10, ['A'] = 11,
	12,        13, 14, 15, 16, ['a'] = 11, 12, 13, 14, 15, 16,
};

const char *scan_find(const struct scan *s, const char *text)
{
	return memmem(s->at, s->end - s->at, text, strlen(text));
}
