/* SPDX-License-Identifier: BSD-2-Clause */
/* The envelope of a call, and org.varlink.service. */
#include "mapd/varlink.h"

static const char service_description[] =
	"interface " SERVICE_INTERFACE "\n\n"
	"method GetInfo() -> (vendor: string, product: string, version: string, url: string,\n"
	"  interfaces: []string)\n"
	"method GetInterfaceDescription(interface: string) -> (description: string)\n\n"
	"error InterfaceNotFound (interface: string)\n"
	"error MethodNotFound (method: string)\n"
	"error MethodNotImplemented (method: string)\n"
	"error InvalidParameter (parameter: string)\n"
	"error ExpectedMore ()\n";

int varlink_open(struct varlink *varlink, const struct daemon *daemon)
{
	*varlink = (struct varlink){ daemon, json_reader_new(), { .fd = -1 } };
	return varlink->reader ? 0 : -ENOMEM;
}

void varlink_close(struct varlink *varlink)
{
	if (varlink->reader)
		json_tokener_free(varlink->reader);
	rtnl_close(&varlink->rtnl);
}

static void get_info(const struct call *call)
{
	struct json_writer json = reply_begin(call->out);

	json_add_text(&json, "vendor", "rdma-mapd");
	json_add_text(&json, "product", "rdma-mapd");
	json_add_text(&json, "version", RDMAMAP_VERSION);
	json_add_text(&json, "url", "man:rdma-mapd(8)");
	json_begin_array(&json, "interfaces");
	json_add_text(&json, NULL, SERVICE_INTERFACE);
	json_add_text(&json, NULL, METHODS_INTERFACE);
	json_end_array(&json);
	reply_end(&json, false);
}

static void get_interface_description(const struct call *call)
{
	const char *name = json_text_of(json_object_object_get(call->parameters, "interface"));

	if (!name) {
		reply_invalid_parameter(call->out, "interface", "it must be a string");
	} else if (strcmp(name, SERVICE_INTERFACE) != 0 && strcmp(name, METHODS_INTERFACE) != 0) {
		reply_error(call->out, SERVICE_INTERFACE ".InterfaceNotFound", "interface", name,
			    NULL);
	} else {
		struct json_writer json = reply_begin(call->out);
		struct buffer text = { 0 };

		if (strcmp(name, SERVICE_INTERFACE) == 0)
			buffer_add_text(&text, service_description);
		else
			methods_describe(&text);
		json_add_text(&json, "description", buffer_text(&text));
		call->out->failed |= text.failed;
		buffer_free(&text);
		reply_end(&json, false);
	}
}

static const struct {
	const char *name;
	void (*run)(const struct call *call);
} methods[] = {
	{ METHODS_INTERFACE ".Lookup", method_lookup },
	{ METHODS_INTERFACE ".List", method_list },
	{ METHODS_INTERFACE ".Route", method_route },
	{ METHODS_INTERFACE ".Watch", method_watch },
	{ METHODS_INTERFACE ".Status", method_status },
	{ SERVICE_INTERFACE ".GetInfo", get_info },
	{ SERVICE_INTERFACE ".GetInterfaceDescription", get_interface_description },
};

static bool is_of_interface(const char *method, size_t length, const char *interface)
{
	return length == strlen(interface) && memcmp(method, interface, length) == 0;
}

static void dispatch(const struct call *call, const char *method)
{
	const char *dot = strrchr(method, '.');
	const size_t length = dot ? (size_t)(dot - method) : 0;
	char interface[256] = "";

	for (size_t i = 0; i < ARRAY_SIZE(methods); i++) {
		if (strcmp(methods[i].name, method) == 0) {
			methods[i].run(call);
			return;
		}
	}
	memcpy(interface, method, length < sizeof(interface) ? length : sizeof(interface) - 1);
	if (!dot || is_of_interface(method, length, SERVICE_INTERFACE) ||
	    is_of_interface(method, length, METHODS_INTERFACE))
		reply_error(call->out, SERVICE_INTERFACE ".MethodNotFound", "method", method, NULL);
	else
		reply_error(call->out, SERVICE_INTERFACE ".InterfaceNotFound", "interface",
			    interface, NULL);
}

static bool is_set(struct json_object *request, const char *key)
{
	struct json_object *value = json_object_object_get(request, key);

	return json_object_is_type(value, json_type_boolean) && json_object_get_boolean(value);
}

void varlink_call(struct varlink *varlink, struct varlink_session *session, const char *request,
		  size_t length, struct buffer *out)
{
	struct error error;
	struct json_object *root = json_read_object(varlink->reader, request, length, &error);
	const char *method = json_text_of(json_object_object_get(root, "method"));
	const struct call call = { varlink, session, json_object_object_get(root, "parameters"),
				   out, is_set(root, "more") };
	const char *fault = NULL;

	if (!root)
		fault = error.text;
	else if (!method)
		fault = "a request needs \"method\", a string";
	else if (call.parameters && !json_object_is_type(call.parameters, json_type_object))
		fault = "\"parameters\" must be an object";
	/* No method changes anything, so one whose reply is not wanted need not run. */
	if (fault)
		reply_error(out, METHODS_INTERFACE ".BadRequest", NULL, NULL, fault);
	else if (!is_set(root, "oneway"))
		dispatch(&call, method);
	json_object_put(root);
}
