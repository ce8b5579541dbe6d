/* Reading members with jansson. One that is absent, or of another type, reads as empty or zero. */
#pragma once

#include <jansson.h>
#include <stdbool.h>

/* With 15 digits, 0.1 is written as 0.1. */
#define JSON_FLAGS (JSON_COMPACT | JSON_REAL_PRECISION(15))

#define AUTO_JSON __attribute__((cleanup(json_decrefp)))

static inline const char *json_text(const json_t *object, const char *key)
{
	return json_string_value(json_object_get(object, key)) ?: "";
}

static inline long long json_count(const json_t *object, const char *key)
{
	return json_integer_value(json_object_get(object, key));
}

static inline double json_seconds(const json_t *object, const char *key)
{
	return json_number_value(json_object_get(object, key));
}

static inline bool json_flag(const json_t *object, const char *key)
{
	return json_is_true(json_object_get(object, key));
}
