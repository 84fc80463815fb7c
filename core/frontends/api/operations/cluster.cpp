// The cluster's status, its nodes, handoffs and users.

#include <utility>

#include "core/base/times.h"
#include "core/client/tools/names.h"
#include "core/frontends/api/routes.h"

namespace weir::api {
namespace {

/// Not a task, so that it is answered while all tasks wait for a cluster that is in trouble.
void show_status(const CallPointer& call) {
  call->delegate.session.admin().status([call](const Result<ClusterStatus>& status) {
    status ? call->reply(tools::text_of(tools::status_json(*status))) : call->fail(status.error());
  });
}

NodeId node_named(const std::string& text) {
  return NodeId(must(parse_count(text, 1, std::numeric_limits<std::uint64_t>::max())));
}

Json add_node(const Errand& errand) {
  const NodeId node = node_named(errand.fields.required("node"));
  must(errand.client.add_node(node, errand.fields.required("address")));
  return {{"node", node.value}, {"outcome", "added"}};
}

Json drain_node(const Errand& errand) {
  const NodeId node = node_named(errand.fields.required("node"));
  must(errand.client.drain_node(node));
  return {{"node", node.value}, {"outcome", "draining"}};
}

Json remove_node(const Errand& errand) {
  const NodeId node = node_named(errand.fields.required("node"));
  must(errand.client.remove_node(node));
  return {{"node", node.value}, {"outcome", "leaving"}};
}

Json begin_handoff(const Errand& errand) {
  std::vector<NodeId> to;
  for (const std::string& each : errand.fields.texts("to")) to.push_back(node_named(each));
  const HandoffTicket ticket = must(errand.client.begin_handoff(
      errand.fields.required("name"), errand.fields.number<std::uint32_t>("partition").value_or(0),
      to));
  return {{"name", ticket.stream}, {"partition", ticket.partition}, {"outcome", "begun"}};
}

Json abort_handoff(const Errand& errand) {
  const std::string name = errand.fields.required("name");
  const std::uint32_t partition = errand.fields.number<std::uint32_t>("partition").value_or(0);
  must(errand.client.abort_handoff(name, partition));
  return {{"name", name}, {"partition", partition}, {"outcome", "aborted"}};
}

Json list_users(const Errand& errand) {
  return {{"users", tools::array_of(must(errand.client.users()), tools::user_json)}};
}

Grant read_grant(const Fields& fields, const std::string& home) {
  fields.expect_only("right! namespace filter");
  for (const Right right : {Right::publish, Right::consume, Right::admin}) {
    if (fields.text("right") == tools::to_string(right))
      return {right, fields.text("namespace").value_or(home), fields.text("filter").value_or("#")};
  }
  reject("a 'right' is publish, consume or admin");
}

Json add_user(const Errand& errand) {
  const Fields& fields = errand.fields;
  User user{fields.required("name"), fields.text("home").value_or(User().home)};
  for (const detail::JsonValue* grant : fields.items("grants"))
    user.grants.push_back(read_grant(Fields(*grant), user.home));
  for (const std::string& text : fields.texts("allow")) {
    Grant& grant = user.grants.emplace_back(must(tools::parse_grant(text)));
    if (grant.namespace_name.empty()) grant.namespace_name = user.home;
  }
  if (fields.flag("admin")) user.grants.push_back({Right::admin, "*"});
  const std::optional<std::string> password = fields.text("password");
  if (password.has_value() == fields.flag("no_password"))
    reject("give either 'password' or 'no_password'");
  must(errand.client.add_user(user, password));
  return tools::user_json({user, password.has_value()});
}

Json remove_user(const Errand& errand) {
  const std::string name = errand.fields.required("user");
  must(errand.client.remove_user(name));
  return tools::deleted_json(name);
}

}  // namespace

Routes cluster_routes() {
  return {// The server answers this one itself, even before a login.
          {"GET", "/v1/session", "getSession",
           "Tell who the caller is, and which namespaces they see", "", "Session"},
          {"GET", "/v1/status", "getStatus", "Show the nodes, the partitions and what is wrong", "",
           "Status", show_status},
          {"POST", "/v1/nodes/{node}/add", "addNode",
           "Begin to add a node, or make a draining one active again", "address!", "NodeChange",
           errand<add_node>},
          {"POST", "/v1/nodes/{node}/drain", "drainNode",
           "Begin to move a node's replicas to the others", "", "NodeChange", errand<drain_node>},
          {"DELETE", "/v1/nodes/{node}", "removeNode", "Begin to drain a node, and then forget it",
           "", "NodeChange", errand<remove_node>},
          {"POST", "/v1/handoffs", "beginHandoff", "Begin to move a partition to other nodes",
           "name! partition to:nodes!", "HandoffChange", errand<begin_handoff>},
          {"POST", "/v1/handoffs/abort", "abortHandoff", "Abort a partition's handoff",
           "name! partition", "HandoffChange", errand<abort_handoff>},
          {"GET", "/v1/users", "listUsers", "List the users and their rights", "", "Users",
           errand<list_users>},
          {"POST", "/v1/users", "addUser", "Add or replace a user",
           "name! home allow admin grants password no_password", "User", errand<add_user>},
          {"DELETE", "/v1/users/{user}", "removeUser", "Remove a user", "", "Deleted",
           errand<remove_user>}};
}

}  // namespace weir::api
