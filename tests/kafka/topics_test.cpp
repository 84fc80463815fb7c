// Versions, metadata, administration and rights.

#include <fstream>
#include <iterator>

#include "tests/kafka/rig.h"

namespace weir::test {
namespace {

TEST_F(Kafka, TheManualListsTheVersionsThatAreAdvertised) {
  run([this](Client&) {
    std::ifstream file(WEIR_KAFKA_MANUAL);
    const std::string manual(std::istreambuf_iterator<char>(file), {});
    KafkaCaller& caller = dial();
    const std::vector<Api> apis = ask(caller, ApiVersions{}, 2).apis;
    EXPECT_EQ(apis.size(), std::variant_size_v<Request>);
    for (const Api& api : apis)
      EXPECT_THAT(manual,
                  HasSubstr(fmt::format("| {} | {} to {} |", api.key, api.oldest, api.newest)));
    caller.send(ApiVersions{}, 99);
    const ApiVersions::Response fallback = caller.receive<ApiVersions>(1s, 0).value();
    EXPECT_EQ(fallback.status, Status::unsupported_version);
    EXPECT_EQ(fallback.apis.size(), apis.size());
  });
}

TEST_F(Kafka, AHandoffLooksLikeAChangeOfLeader) {
  log.replicas = 1;
  run([this](Client& client) {
    const auto leader = [this] {
      return ask(dial(), Metadata{}).topics.at(0).partitions.at(0).leader;
    };
    EXPECT_EQ(ask(dial(), Metadata{}).brokers.size(), 3);
    const int before = leader();
    const int after = before % 3 + 1;
    KafkaCaller& caller = dial(before);
    EXPECT_EQ(produce(caller, pack({{"a"}})).offset, 0);
    ASSERT_TRUE(
        client.await_handoff(client.begin_handoff("log", 0, {NodeId(after)}).value()).get());
    outside.sleep(1s);
    EXPECT_EQ(produce(caller, pack({{"b"}})).status, Status::not_leader_or_follower);
    EXPECT_EQ(fetch(caller, 0).status, Status::not_leader_or_follower);
    EXPECT_EQ(leader(), after);
    EXPECT_EQ(produce(dial(after), pack({{"b"}})).offset, 1);
  });
}

TEST_F(Kafka, ATopicIsCreatedAsAStreamOrRefusedWithItsCause) {
  run([this](Client& client) {
    KafkaCaller& caller = dial();
    const auto create = [&caller](const CreateTopics::Wanted& wanted, bool validate_only = false) {
      return ask(caller, CreateTopics{{wanted}, validate_only}).topics.at(0);
    };
    EXPECT_THAT(*create({.name = "a.b", .settings = {{"cleanup.policy", "compact"}}}).why,
                HasSubstr("compaction is not supported"));
    EXPECT_EQ(create({.name = "a.b", .settings = {{"retention.ms", "soon"}}}).status,
              Status::invalid_config);
    EXPECT_EQ(create({"a/b"}).status, Status::invalid_topic);
    EXPECT_EQ(create({"a.b", 0}).status, Status::invalid_partitions);
    EXPECT_EQ(create({"a.b", 1, 4}).status, Status::invalid_replication_factor);
    EXPECT_EQ(create({"log"}).status, Status::topic_already_exists);
    EXPECT_EQ(create({"a.b"}, /*validate_only=*/true).status, Status::none);
    EXPECT_EQ(create({"a.b", 2, 2, {}, {{"retention.ms", "5000"}, {"retention.bytes", "1000000"}}})
                  .status,
              Status::none);
    const StreamOptions made = client.stream("a.b").value().options;
    EXPECT_THAT(made.bindings, ElementsAre("a/b"));
    EXPECT_EQ(made.retention, 5s);
    EXPECT_EQ(made.max_bytes, 2'000'000);
    for (const Status status : {Status::none, Status::unknown_topic_or_partition}) {
      EXPECT_EQ(ask(caller, DeleteTopics{{"a.b"}}).topics.at(0).status, status);
    }
    EXPECT_EQ(client.create_stream({"$kafka", {"a"}}).error().code, ErrorCode::invalid_argument);
  });
}

TEST_F(Kafka, TransactionsAreRefused) {
  run([this](Client&) {
    KafkaCaller& caller = dial();
    constexpr Status kRefused = Status::transactional_id_authorization_failed;
    EXPECT_EQ(ask(caller, FindCoordinator{"t", true}).status, kRefused);
    EXPECT_EQ(ask(caller, InitProducerId{"t"}).status, kRefused);
    EXPECT_EQ(ask(caller, Produce{.transaction = "t", .topics = {{"log", {{0, pack({{"a"}})}}}}})
                  .topics.at(0)
                  .partitions.at(0)
                  .status,
              kRefused);
  });
}

TEST_F(Kafka, UsersHaveTheirRightsAndTheirNamespace) {
  run([this](Client& client) {
    KafkaCaller& early = dial();
    EXPECT_EQ(fetch(early, 0).status, Status::none);
    ASSERT_TRUE(client.add_user({"root", "default", {{Right::admin, "*"}}}, "r"));
    early.send(Metadata{});
    expect_closed(early);
    expect_closed(log_in("root", "wrong", Status::sasl_authentication_failed));
    EXPECT_EQ(ask(dial(), SaslHandshake{"GSSAPI"}).status, Status::unsupported_sasl_mechanism);

    ClientOptions options{.servers = {"n1:1"}};
    options.user = "root";
    options.password = "r";
    Client root(outside.environment(), options);
    ASSERT_TRUE(root.create_stream({"secret", {"secret"}}));
    ASSERT_TRUE(
        root.add_user({"app",
                       "default",
                       {{Right::publish, "default", "log"}, {Right::consume, "default", "log"}}},
                      "a"));
    ASSERT_TRUE(root.add_user({"far", "far", {{Right::admin, "far"}}}, "f"));
    KafkaCaller& app = log_in("app", "a");
    EXPECT_EQ(ask(app, Metadata{}).topics.size(), 1);
    EXPECT_EQ(produce(app, pack({{"a"}})).status, Status::none);
    EXPECT_EQ(produce(app, pack({{"a"}}), "secret").status, Status::topic_authorization_failed);
    EXPECT_EQ(fetch(app, 0, "secret").status, Status::topic_authorization_failed);
    EXPECT_EQ(ask(app, CreateTopics{{{"new"}}}).topics.at(0).status,
              Status::topic_authorization_failed);
    EXPECT_EQ(ask(app, DeleteTopics{{"log"}}).topics.at(0).status,
              Status::topic_authorization_failed);
    EXPECT_EQ(ask(app, DeleteGroups{{"crew"}}).groups.at(0).status,
              Status::group_authorization_failed);
    const JoinGroup join{"crew", 30'000, -1, "", "consumer", {{"range", ""}}};
    ASSERT_TRUE(root.add_user({"other", "default", {{Right::consume, "default"}}}, "o"));
    KafkaCaller& other = log_in("other", "o");
    EXPECT_EQ(commit(app, 1), Status::none);
    EXPECT_EQ(commit(log_in("root", "r"), 2), Status::none);
    EXPECT_EQ(commit(other, 3), Status::group_authorization_failed);
    EXPECT_EQ(ask(other, OffsetFetch{"crew"}).status, Status::group_authorization_failed);
    EXPECT_EQ(ask(other, join).status, Status::group_authorization_failed);
    EXPECT_EQ(committed(app), 2);
    KafkaCaller& admin = log_in("root", "r");
    EXPECT_EQ(ask(admin, DeleteGroups{{"crew"}}).groups.at(0).status, Status::none);
    EXPECT_EQ(ask(admin, LeaveGroup{"crew", ask(admin, join).member}).status, Status::none);
    EXPECT_EQ(commit(admin, 4), Status::none);
    EXPECT_EQ(ask(other, join).status, Status::group_authorization_failed);
    KafkaCaller& far = log_in("far", "f");
    EXPECT_THAT(ask(far, Metadata{}).topics, IsEmpty());
    EXPECT_EQ(ask(far, join).status, Status::none);
    ASSERT_TRUE(root.remove_user("app"));
    app.send(Metadata{});
    expect_closed(app);
  });
}

}  // namespace
}  // namespace weir::test
