#include "control/request.h"

#include <string.h>

#include "common/json.h"
#include "common/text.h"
#include "common/util.h"

static bool take_text(const json_t *object, const char *key, char *out, size_t size)
{
	const json_t *value = json_object_get(object, key);
	const char *text = json_string_value(value);

	if (!value)
		return true;
	if (!text || !text[0] || strlen(text) >= size || !text_is_escaped(text))
		return false;
	memcpy(out, text, strlen(text) + 1);
	return true;
}

static bool take_number(const json_t *object, const char *key, uint64_t max, uint64_t *out)
{
	const json_t *value = json_object_get(object, key);

	*out = (uint64_t)json_integer_value(value);
	return !value || (*out > 0 && *out <= max);
}

static const char *take_members(const json_t *object, struct request *out)
{
	char port[PORTNAME_SIZE] = "";
	const char *cause = NULL;
	uint64_t pid;

	if (!json_is_object(object))
		return "the request is not a JSON object";
	if (!take_text(object, "command", out->command, sizeof(out->command)) || !out->command[0])
		return "the request names no command";
	if (!take_text(object, "job", out->job, sizeof(out->job)))
		return "the job ID is empty, too long or not text";
	if (!take_text(object, "sluid", out->sluid, sizeof(out->sluid)))
		return "that is not a SLUID";
	if (!take_text(object, "mode", out->mode, sizeof(out->mode)))
		return "that is not a mode";
	if (!take_text(object, "reason", out->reason, sizeof(out->reason)) ||
	    !take_text(object, "who", out->who, sizeof(out->who)))
		return "the reason or the name is empty, too long or not text";
	if (!take_text(object, "port", port, sizeof(port)))
		return "that is not a port's name";
	if (port[0] && portname_parse(port, &out->port, &cause) < 0)
		return cause;
	if (!take_number(object, "for_usec", HOLD_USEC_MAX, &out->for_usec))
		return "the time span must be above 0 and at most 30d";
	if (!take_number(object, "pid", INT32_MAX, &pid))
		return "that is not a PID";
	out->pid = (pid_t)pid;
	out->all = json_flag(object, "all");
	out->if_present = json_flag(object, "if_present");
	out->maintenance = json_flag(object, "maintenance");
	out->json = json_flag(object, "json");
	return NULL;
}

int request_parse(const char *text, size_t length, struct request *out, const char **cause)
{
	AUTO_JSON json_t *object = NULL;

	*out = (struct request){ 0 };
	*cause = "the request is over the limit of 4096 bytes";
	if (length <= REQUEST_SIZE_MAX) {
		object = json_loadb(text, length, JSON_REJECT_DUPLICATES, NULL);
		*cause = take_members(object, out);
	}
	return *cause ? -EINVAL : 0;
}
