/* The readers as another program uses them: linked without the check and the reports. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "routes/formats/topology.h"

#define SWITCH                                                                  \
	"Switch 36 \"S-0000000000000010\" # \"leaf\" base port 0 lid 1 lmc 0\n" \
	"[7] \"H-0000000000000020\"[1](21) # \"node\" lid 2 4xHDR\n"
#define HOST                                       \
	"Ca 1 \"H-0000000000000020\" # \"node\"\n" \
	"[1](21) \"S-0000000000000010\"[7] # lid 2 lmc 0 \"leaf\" lid 1 4xHDR\n"

static int load(struct fabric *f, struct remarks *remarks, const char *text)
{
	AUTO_FCLOSE FILE *file = fmemopen((void *)text, strlen(text), "r");

	assert_non_null(file);
	return topology_load(f, file, "topology", remarks);
}

static void a_port_guid_leads_to_its_switch_though_discovery_failed_elsewhere(void **state)
{
	struct remarks remarks = { 0 };
	struct fabric f = { 0 };
	const struct port *port;

	assert_int_equal(
		load(&f, &remarks, "ibwarn: [1] discover: query remote node failed\n" SWITCH HOST),
		0);
	port = endpoint_port(fabric_port(&f, 0x21));
	assert_string_equal(port->peer->name, "leaf");
	assert_int_equal(port->peer_port, 7);
	assert_null(fabric_port(&f, 0x22));
	assert_non_null(remarks_find(&remarks, REMARK_GAP));
	fabric_free(&f);
	remarks_free(&remarks);
}

static void an_error_is_returned_with_its_line(void **state)
{
	struct remarks remarks = { 0 };
	struct fabric f = { 0 };

	assert_int_equal(load(&f, &remarks, SWITCH "[8] \"H-\n" HOST), -EINVAL);
	assert_int_equal(remarks_find(&remarks, REMARK_ERROR)->line, 3);
	fabric_free(&f);
	remarks_free(&remarks);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_port_guid_leads_to_its_switch_though_discovery_failed_elsewhere),
		cmocka_unit_test(an_error_is_returned_with_its_line),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
