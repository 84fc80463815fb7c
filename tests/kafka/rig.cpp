#include "tests/kafka/rig.h"

#include <fmt/core.h>

namespace weir::test {

Produce::Answer produce(KafkaCaller& caller, const Bytes& records, const std::string& topic) {
  return ask(caller, Produce{.topics = {{topic, {{0, records}}}}}).topics.at(0).partitions.at(0);
}

Fetch::Answer fetch(KafkaCaller& caller, std::int64_t from, const std::string& topic,
                    Version version) {
  return ask(caller, Fetch{.topics = {{topic, {{0, from}}}}}, version)
      .topics.at(0)
      .partitions.at(0);
}

ListOffsets::Answer list_offset(KafkaCaller& caller, std::int64_t timestamp) {
  return ask(caller, ListOffsets{{{"log", {{0, timestamp}}}}}).topics.at(0).partitions.at(0);
}

Status commit(KafkaCaller& caller, std::int64_t offset, const JoinGroup::Response& member) {
  const OffsetCommit request{"crew", member.generation, member.member, {{"log", {{0, offset}}}}};
  return ask(caller, request).topics.at(0).partitions.at(0).status;
}

std::int64_t committed(KafkaCaller& caller) {
  const OffsetFetch request{"crew", Topics<OffsetFetch::Partition>{{"log", {{0}}}}};
  return ask(caller, request).topics.at(0).partitions.at(0).offset;
}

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
                        make_server(process.environment(), node, config, trace::Tracer()))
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
  return callers_->emplace_back(outside.environment(), fmt::format("n{}:9092", node));
}

KafkaCaller& Kafka::log_in(const std::string& user, const std::string& password, Status expected) {
  KafkaCaller& caller = dial();
  EXPECT_EQ(ask(caller, SaslHandshake{"PLAIN"}).status, Status::none);
  EXPECT_EQ(ask(caller, SaslAuthenticate{Bytes("\0"s + user + "\0"s + password)}).status, expected);
  return caller;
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
