// What each user may do, and is told that it may do.

#include "tests/kafka/rig.h"

namespace weir::test {
namespace {

/// Kafka's codes for the operations of its access lists.
enum class Operation : std::uint8_t {
  read = 3,
  write,
  create,
  remove,
  alter,
  describe,
  describe_configs = 10,
  alter_configs,
  idempotent_write
};

std::int32_t bits(std::initializer_list<Operation> operations) {
  std::uint32_t all = 0;
  for (const Operation each : operations) all |= 1U << static_cast<unsigned>(each);
  return static_cast<std::int32_t>(all);
}

User app_on_log() {
  return {
      "app", "default", {{Right::publish, "default", "log"}, {Right::consume, "default", "log"}}};
}

TEST_F(Kafka, UsersHaveTheirRightsAndTheirNamespace) {
  run([this](Client& client) {
    KafkaCaller& early = dial();
    EXPECT_EQ(fetch(early, 0).status(), Status::none);
    Client root(outside.environment(), secure(client));
    early.send({Api::metadata});
    expect_closed(early);
    expect_closed(log_in("root", "wrong", Status::sasl_authentication_failed));
    EXPECT_EQ(ask(dial(), request::sasl_handshake("GSSAPI")).status(),
              Status::unsupported_sasl_mechanism);

    ASSERT_TRUE(root.create_stream({"secret", {"secret"}}));
    ASSERT_TRUE(root.add_user(app_on_log(), "a"));
    ASSERT_TRUE(root.add_user({"far", "far", {{Right::admin, "far"}}}, "f"));
    KafkaCaller& app = log_in("app", "a");
    EXPECT_EQ(ask(app, {Api::metadata})["topics"].size(), 1);
    EXPECT_EQ(produce(app, pack({{"a"}})).status(), Status::none);
    EXPECT_EQ(produce(app, pack({{"a"}}), "secret").status(), Status::topic_authorization_failed);
    EXPECT_EQ(fetch(app, 0, "secret").status(), Status::topic_authorization_failed);
    const Request deletion{Api::delete_groups, {{"groups", "crew"}}};
    EXPECT_EQ(ask(app, deletion)["groups"].at(0).status(), Status::group_authorization_failed);
    const Request join = request::join({"crew"}, "log", 30'000, -1);
    ASSERT_TRUE(root.add_user({"other", "default", {{Right::consume, "default"}}}, "o"));
    KafkaCaller& other = log_in("other", "o");
    KafkaCaller& admin = log_in("root", "r");
    EXPECT_EQ(commit(app, 1), Status::none);
    EXPECT_EQ(commit(admin, 2), Status::none);
    for (const Status status :
         {commit(other, 3), positions_in(ask(other, request::positions("crew"))).status(),
          ask(other, join).status(),
          ask(other, request::delete_position("crew", {"log"})).status()}) {
      EXPECT_EQ(status, Status::group_authorization_failed);
    }
    EXPECT_EQ(committed(app), 2);
    EXPECT_EQ(ask(admin, deletion)["groups"].at(0).status(), Status::none);
    EXPECT_EQ(status_of_leave(
                  ask(admin, request::leave({"crew", -1, ask(admin, join)["member"].text()}))),
              Status::none);
    EXPECT_EQ(commit(admin, 4), Status::none);
    EXPECT_EQ(ask(other, join).status(), Status::group_authorization_failed);
    KafkaCaller& far = log_in("far", "f");
    EXPECT_EQ(ask(far, {Api::metadata})["topics"].size(), 0);
    EXPECT_EQ(ask(far, join).status(), Status::none);
    const Request by_id = request::fetch({"", 0, describe_topic(admin, "secret")["id"]}, 0);
    EXPECT_EQ(ask(app, by_id).partition().status(), Status::topic_authorization_failed);
    EXPECT_EQ(ask(far, by_id).partition().status(), Status::unknown_topic_id);
    ASSERT_TRUE(root.remove_user("app"));
    app.send({Api::metadata});
    expect_closed(app);
  });
}

TEST_F(Kafka, OnlyAnAdministratorMakesOrChangesATopic) {
  run([this](Client& client) {
    Client root(outside.environment(), secure(client));
    ASSERT_TRUE(root.create_stream({"secret", {"secret"}}));
    ASSERT_TRUE(root.add_user(app_on_log(), "a"));
    KafkaCaller& app = log_in("app", "a");
    constexpr Status kDenied = Status::topic_authorization_failed;
    for (const Request& each : {request::create_topic("new"), request::delete_topic("log"),
                                request::create_partitions("log", 2)})
      EXPECT_EQ(ask(app, each).topic().status(), kDenied);
    EXPECT_EQ(ask(app, request::delete_records({"log"}, 0)).partition().status(), kDenied);
    for (const Request& each : {request::alter_settings(Api::alter_configs, "log", {}),
                                request::alter_settings(Api::incremental_alter_configs, "log", {}),
                                request::describe_settings("secret")}) {
      EXPECT_EQ(ask(app, each)["resources"].at(0).status(), kDenied);
    }
    EXPECT_EQ(setting_in(ask(app, request::describe_settings("log")), "retention.ms"), "-1");
    EXPECT_EQ(ask(app, {Api::describe_log_dirs})["directories"].at(0)["topics"].size(), 1);
    const Request using_new = request::metadata("new").with("create", true);
    EXPECT_EQ(ask(app, using_new).topic().status(), Status::unknown_topic_or_partition);
    EXPECT_FALSE(root.stream("new"));
    EXPECT_EQ(ask(log_in("root", "r"), using_new).topic().status(), Status::none);
  });
}

TEST_F(Kafka, TheAuthorizedOperationsFollowTheUsersRights) {
  run([this](Client& client) {
    using enum Operation;
    Client root(outside.environment(), secure(client));
    ASSERT_TRUE(root.add_user({"reader", "default", {{Right::consume, "default"}}}, "a"));
    KafkaCaller& reader = log_in("reader", "a");
    KafkaCaller& admin = log_in("root", "r");
    EXPECT_EQ(describe_topic(reader)["operations"], bits({read, describe, describe_configs}));
    EXPECT_EQ(
        describe_topic(admin)["operations"],
        bits({read, write, create, remove, alter, describe, describe_configs, alter_configs}));
    // Some clients throw on a bit that is no operation.
    EXPECT_EQ(describe_topic(reader, "none")["operations"], 0);
    EXPECT_EQ(ask(reader, request::metadata("log")).topic()["operations"],
              std::numeric_limits<std::int32_t>::min());
    const Request cluster{Api::describe_cluster, {{"operations", true}}};
    EXPECT_EQ(ask(reader, cluster)["operations"], bits({describe, describe_configs}));
    EXPECT_EQ(ask(admin, cluster)["operations"],
              bits({create, describe, describe_configs, idempotent_write}));
    EXPECT_EQ(ask(admin, {Api::metadata, {{"cluster_operations", true}}}, 8)["operations"],
              ask(admin, cluster)["operations"]);
    EXPECT_EQ(commit(reader, 1), Status::none);
    const Request group{Api::describe_groups, {{"groups", "crew"}, {"operations", true}}};
    EXPECT_EQ(ask(reader, group)["groups"].at(0)["operations"], bits({read, describe}));
    EXPECT_EQ(ask(admin, group)["groups"].at(0)["operations"], bits({read, remove, describe}));
  });
}

}  // namespace
}  // namespace weir::test
