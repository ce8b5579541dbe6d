#include "cli/outages/when.h"

#include <string.h>

#include "common/clock.h"
#include "common/util.h"

/* Whether text begins with the pattern, in which 0 is any digit. */
static bool fits(const char *text, const char *end, const char *pattern)
{
	for (; *pattern; pattern++, text++)
		if (text == end ||
		    (*pattern == '0' ? *text < '0' || *text > '9' : *text != *pattern))
			return false;
	return true;
}

static int two_digits(const char *p)
{
	return (p[0] - '0') * 10 + p[1] - '0';
}

/* Since 1970, or -1 if there is no such day. timegm() would take a fifth of the report's time. */
static int64_t count_days(int year, int month, int day)
{
	static const int before[] = { 0, 31, 59, 90, 120, 151, 181, 212, 243, 273, 304, 334, 365 };
	bool leap = year % 4 == 0 && (year % 100 != 0 || year % 400 == 0);
	int leap_days = (year - 1969) / 4 - (year - 1901) / 100 + (year - 1601) / 400;

	if (year < 1970 || year > 2400 || month < 1 || month > 12 || day < 1 ||
	    day > before[month] - before[month - 1] + (leap && month == 2))
		return -1;
	return (year - 1970) * 365 + leap_days + before[month - 1] + (leap && month > 2) + day - 1;
}

bool when_read(const char *text, size_t length, int64_t *msec)
{
	const char *p = text, *end = p + length;
	int64_t days, minutes;

	if (!fits(p, end, "0000-00-00T00:00:00") && !fits(p, end, "0000-00-00 00:00:00"))
		return false;
	days = count_days(two_digits(p) * 100 + two_digits(p + 2), two_digits(p + 5),
			  two_digits(p + 8));
	if (days < 0 || two_digits(p + 11) > 23 || two_digits(p + 14) > 59 ||
	    two_digits(p + 17) > 60)
		return false;
	minutes = (days * 24 + two_digits(p + 11)) * 60 + two_digits(p + 14);
	*msec = (minutes * 60 + two_digits(p + 17)) * 1000;
	p += strlen("0000-00-00T00:00:00");
	if (fits(p, end, ".0"))
		for (int place = 100; fits(++p, end, "0"); place /= 10)
			*msec += place * (*p - '0');

	if (end - p == 6 && (fits(p, end, "+00:00") || fits(p, end, "-00:00"))) {
		*msec += (*p == '+' ? -60000LL : 60000LL) *
			 (two_digits(p + 1) * 60 + two_digits(p + 4));
		return *msec >= 0;
	}
	return end - p == 1 && *p == 'Z';
}

static bool parse_local_time(const char *text, int64_t *msec)
{
	static const char *const formats[] = { "%F", "%F %R", "%F %T", "%FT%R", "%FT%T" };
	bool yesterday = strcasecmp(text, "yesterday") == 0;
	time_t now = time(NULL);
	struct tm today, tm;

	localtime_r(&now, &today);
	tm = (struct tm){ .tm_year = today.tm_year,
			  .tm_mon = today.tm_mon,
			  .tm_mday = today.tm_mday - yesterday,
			  .tm_isdst = -1 };
	if (yesterday || strcasecmp(text, "today") == 0) {
		*msec = mktime(&tm) * 1000LL;
		return true;
	}
	for (size_t i = 0; i < ARRAY_SIZE(formats); i++) {
		const char *end = strptime(text, formats[i], &tm);
		int day = tm.tm_mday;

		/* Neither 01-02-27 nor the 30th of February is a date. */
		if (end && !*end && tm.tm_year >= 70) {
			*msec = mktime(&tm) * 1000LL;
			return tm.tm_mday == day;
		}
	}
	return false;
}

bool when_parse(const char *text, int64_t *msec)
{
	const char *cause;
	uint64_t usec;

	if (timespan_parse(text, &usec, &cause) < 0 || usec == USEC_NEVER)
		return when_read(text, strlen(text), msec) || parse_local_time(text, msec);
	*msec = (int64_t)(usec_sub(clock_read_usec(CLOCK_REALTIME), usec) / USEC_PER_MSEC);
	return true;
}
