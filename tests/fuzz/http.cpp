#include "tests/fuzz/http.h"

#include <regex>

#include "core/base/assert.h"
#include "core/frontends/api/routes.h"
#include "sim/http/caller.h"
#include "sim/workloads/registers.h"
#include "tests/fuzz/specimen.h"

namespace weir::fuzz {
namespace {

using sim::HttpRequest;

/// With the names of the bench's destinations.
std::string example_target(const api::Route& route) {
  std::string target(route.path);
  for (const auto& [field, value] :
       {std::pair("stream", "s"), {"queue", "q"}, {"state", "r"}, {"node", "2"}, {"\\w+", "a"}})
    target = std::regex_replace(target, std::regex(std::string("\\{") + field + "\\}"), value);
  return target;
}

}  // namespace

std::vector<std::string> http_seeds() {
  std::vector<std::string> seeds;
  const auto add = [&seeds](const HttpRequest& request) { seeds.push_back(request.bytes("n1")); };
  for (const api::Route& route : api::routes()) {
    std::string query;
    for (const api::FieldName& field : api::field_names(route.fields))
      query += (query.empty() ? "?" : "&") + std::string(field.name) + "=1";
    add({std::string(route.method), example_target(route)});
    add({std::string(route.method), example_target(route) + query});
  }
  add({"POST", "/v1/publish?topic=a&key=k&header=n%3Dv&lines", "x\r\ny",
       "Idempotency-Key: \"i\"\r\n", /*chunked=*/true});
  add({"POST", "/v1/publish?topic=a&cron=*+*+*+*+*", "x",
       "Expect: 100-continue\r\ntraceparent: 00\r\n"});
  add({"POST", "/v1/publish",
       R"({"messages":[{"topic":"a","value":[1.5],"headers":{"n":"v"},"delay":"1ms"},)"
       R"({"topic":"a","payload_base64":"/w==","headers":[{"name":"n","value":null}]}]})"});
  add({"GET", "/v1/streams/s/messages?from=2_0.0&count=2&wait=1s&filter=+&contains=x"});
  add({"GET", "/v1/streams/s/messages?consumer=c&from=-1"});
  add({"POST", "/v1/queues/q/take", R"({"count":2,"wait":"10ms"})"});
  add({"POST", "/v1/queues/q/nack", R"({"leases":["3.0.1"],"delay":"1s"})"});
  add({"POST", "/v1/states/r/execute", "write k 1", "Authorization: Basic YTpi\r\n"});
  add({"POST", "/v1/queues",
       R"({"name":"n","bindings":["#"],"max_messages":null,"when_full":"refuse"})"});
  add({"GET", "/v1/subscribe?filter=%23", "",
       "Origin: http://n1\r\nSec-Fetch-Site: same-origin\r\n"});
  add({"HEAD", "/console/main.js", "", "Connection: close\r\n"});
  return seeds;
}

void try_http(std::string_view input) {
  using namespace std::chrono_literals;
  Bench bench({});
  const Environment environment = bench.process.environment();
  auto& node = bench.process.make<node::Node>(
      environment, bench.process.disk(),
      node::NodeConfig{.listen = "n1:1", .programs = scenarios::register_programs()},
      trace::Tracer(),
      node::Node::Events{nullptr, [&bench](const Error& why) { bench.failure = why; }});
  auto& server = *bench.process.make<std::unique_ptr<frontends::FrontEnd>>(
      api::make_server(environment, node, api::Config{"n1:2"}, trace::Tracer()));
  WEIR_ASSERT(server.listen().has_value());

  bool served = false;
  bench.process.start([&] {
    Client client(environment, {.servers = {"n1:1"}});
    WEIR_ASSERT(client.create_stream({"s", {"a"}}) && client.create_queue({"q", {"a"}}) &&
                client.create_state({"r", scenarios::kRegisters}) &&
                client.publish({"a", "x"}).get());
    sim::HttpCaller caller(environment, "n1:2");
    for (const std::string_view part :
         {input.substr(0, input.size() / 2), input.substr(input.size() / 2)}) {
      caller.send_bytes(std::string(part));
      bench.process.sleep(100ms);
    }
    sim::HttpCaller bystander(environment, "n1:2");
    bystander.send({"GET", "/v1/session"});
    served = bystander.receive(1s).value_or(sim::HttpResponse()).status == 200;
  });
  WEIR_ASSERT(bench.world.run_until([&] { return served; }, 1min) && !bench.failure);
  bench.world.shut_down();
}

}  // namespace weir::fuzz
