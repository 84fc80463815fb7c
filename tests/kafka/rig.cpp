#include "tests/kafka/rig.h"

#include <fmt/core.h>

namespace weir::test {

Value ask(KafkaCaller& caller, const Request& request, std::optional<Version> version) {
  caller.send(request, version);
  return caller.receive(request.api, kLongEnough, version).value();
}

Value describe_topic(KafkaCaller& caller, const std::string& topic) {
  return ask(caller, request::metadata(topic).with("topic_operations", true)).topic();
}

Value produce(KafkaCaller& caller, const std::string& records, const std::string& topic) {
  return ask(caller, request::produce({topic}, records)).partition();
}

Value fetch(KafkaCaller& caller, std::int64_t from, const std::string& topic, Version version) {
  const Value id = version > 12 ? describe_topic(caller, topic)["id"] : Value();
  return ask(caller, request::fetch({topic, 0, id}, from), version).partition();
}

Value list_offset(KafkaCaller& caller, std::int64_t timestamp) {
  return ask(caller, request::list_offsets({"log"}, timestamp)).partition();
}

Status commit(KafkaCaller& caller, std::int64_t offset, const Membership& who,
              const std::string& topic) {
  return ask(caller, request::commit(who, {topic}, offset)).partition().status();
}

std::int64_t committed(KafkaCaller& caller, const std::string& topic) {
  const Request asking = request::positions("crew", {{"name", topic}, {"partitions", 0}});
  return positions_in(ask(caller, asking)).partition()["offset"].number();
}

std::vector<KafkaNote> notes_in(const Value& fetched) { return unpack(fetched["records"].text()); }

void expect_closed(KafkaCaller& caller) {
  EXPECT_FALSE(caller.receive_frame(10s));
  EXPECT_TRUE(caller.closed());
}

void Kafka::run(const std::function<void(Client&)>& body) {
  ClientOptions options;
  std::vector<node::Peer> peers;
  options.servers.clear();
  for (NodeId id(1); id.value <= 3; ++id) {
    peers.push_back({id, options.servers.emplace_back(fmt::format("n{}:1", id))});
  }
  for (const node::Peer& peer : peers) {
    sim::Process& process =
        hosts_.emplace_back(&world.add_host(fmt::format("n{}", peer.id)))->spawn();
    auto& node = process.make<node::Node>(
        process.environment(), process.disk(),
        node::NodeConfig{
            .id = peer.id, .listen = peer.address, .peers = peers, .limits = config.limits},
        trace::Tracer(),
        node::Node::Events{nullptr, [](const Error& why) { ADD_FAILURE() << why.message; }});
    config.listen = fmt::format("n{}:9092", peer.id);
    ASSERT_TRUE(process
                    .make<std::unique_ptr<frontends::FrontEnd>>(
                        kafka::make_server(process.environment(), node, config, trace::Tracer()))
                    ->listen());
  }
  outside.start([&] {
    std::deque<KafkaCaller> callers;
    callers_ = &callers;
    Client client(outside.environment(), options);
    ASSERT_TRUE(client.create_stream(log));
    body(client);
  });
  ASSERT_TRUE(world.run_until([this] { return outside.tasks() == 0; }, 30min));
}

KafkaCaller& Kafka::dial(int node) {
  return callers_->emplace_back(outside.environment(), fmt::format("n{}:9092", node), &tags_);
}

KafkaCaller& Kafka::log_in(const std::string& user, const std::string& password, Status expected) {
  KafkaCaller& caller = dial();
  EXPECT_EQ(ask(caller, request::sasl_handshake("PLAIN")).status(), Status::none);
  EXPECT_EQ(ask(caller, request::sasl_authenticate("\0"s + user + "\0"s + password)).status(),
            expected);
  return caller;
}

ClientOptions Kafka::secure(Client& client) {
  EXPECT_TRUE(client.add_user({"root", "default", {{Right::admin, "*"}}}, "r"));
  ClientOptions options{.servers = {"n1:1"}};
  options.user = "root";
  options.password = "r";
  return options;
}

std::vector<std::string> Kafka::held(Client& client, const std::string& stream,
                                     std::uint32_t partition) {
  std::vector<std::string> payloads;
  const auto fetched = client.fetch({.stream = stream, .partition = partition}).get();
  for (const StoredMessage& stored : fetched.value())
    payloads.push_back(stored.message.payload.value());
  return payloads;
}

}  // namespace weir::test
