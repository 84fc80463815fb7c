#include "tests/http/rig.h"

#include <fmt/core.h>

namespace weir::test {
namespace {

std::string http_address(int node) { return fmt::format("n{}:8420", node); }

}  // namespace

std::vector<std::string> Reply::payloads() const {
  std::vector<std::string> all;
  for (const nlohmann::json& message : body.at("messages")) all.push_back(message.at("payload"));
  return all;
}

Reply reply_to(HttpCaller& caller) {
  const sim::HttpResponse response = caller.receive(10min).value_or(sim::HttpResponse());
  return {response.status, response.head,
          nlohmann::json::parse(response.body, nullptr, /*allow_exceptions=*/false)};
}

void Http::run(const std::function<void(Client&)>& body) {
  ClientOptions options{.servers = {}};
  std::vector<node::Peer> peers;
  for (NodeId id(1); id.value <= 3; ++id)
    peers.push_back({id, options.servers.emplace_back(fmt::format("n{}:1", id))});
  for (const node::Peer& peer : peers) {
    sim::Process& process =
        hosts_.emplace_back(&world.add_host(fmt::format("n{}", peer.id)))->spawn();
    auto& node = process.make<node::Node>(
        process.environment(), process.disk(),
        node::NodeConfig{.id = peer.id, .listen = peer.address, .peers = peers}, trace::Tracer(),
        node::Node::Events{nullptr, [](const Error& why) { ADD_FAILURE() << why.message; }});
    config.listen = http_address(static_cast<int>(peer.id.value));
    ASSERT_TRUE(process
                    .make<std::unique_ptr<frontends::FrontEnd>>(
                        api::make_server(process.environment(), node, config, trace::Tracer()))
                    ->listen());
  }
  outside.start([&] {
    std::deque<HttpCaller> callers;
    callers_ = &callers;
    Client client(outside.environment(), options);
    ASSERT_TRUE(client.create_stream({"log", {"log"}}));
    ASSERT_TRUE(client.create_queue({"jobs", {"jobs"}}));
    body(client);
  });
  ASSERT_TRUE(world.run_until([this] { return outside.tasks() == 0; }, 60min));
}

HttpCaller& Http::dial(int node) {
  return callers_->emplace_back(outside.environment(), http_address(node));
}

Reply Http::ask(const HttpRequest& request, int node) {
  HttpCaller caller(outside.environment(), http_address(node));
  caller.send(request);
  return reply_to(caller);
}

void Http::abandon(const HttpRequest& request, int node) {
  HttpCaller caller(outside.environment(), http_address(node));
  caller.stop_reading();
  caller.send(request);
  outside.sleep(1s);
}

}  // namespace weir::test
