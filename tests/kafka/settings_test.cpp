// The settings of topics.

#include "tests/kafka/rig.h"

namespace weir::test {
namespace {

Status alter(KafkaCaller& caller, const Request& request) {
  return ask(caller, request)["resources"].at(0).status();
}

Request setting(const Settings& settings) {
  return request::alter_settings(Api::incremental_alter_configs, "log", settings);
}

Value value_of(KafkaCaller& caller, const std::string& name, const std::string& topic = "log") {
  return setting_in(ask(caller, request::describe_settings(topic)), name);
}

TEST_F(Kafka, ASettingIsTakenIfTheStreamGivesAtLeastWhatItAsks) {
  run([this](Client&) {
    KafkaCaller& caller = dial();
    const Settings settings{{"min.insync.replicas", "2"}, {"message.timestamp.type", "CreateTime"},
                            {"compression.type", "lz4"},  {"segment.ms", "600000"},
                            {"retention.ms", "86400000"}, {"retention.bytes", "1000001"}};
    EXPECT_EQ(ask(caller, request::create_topic("new", 3, 3, settings)).topic().status(),
              Status::none);
    for (const auto& [name, value] : settings)
      EXPECT_EQ(value_of(caller, name, "new"), value) << name;
  });
}

TEST_F(Kafka, AnyOtherSettingIsRefusedByItsNameAndChangesNothing) {
  run([this](Client&) {
    KafkaCaller& caller = dial();
    const Settings refused{{"cleanup.policy", "compact"},
                           {"min.insync.replicas", "3"},
                           {"message.timestamp.type", "LogAppendTime"},
                           {"compression.type", "zip"},
                           {"retention.ms", "soon"},
                           {"retention.ms", "-2"},
                           {"segment.bytes", "0"},
                           {"max.message.bytes", "2000000000"},
                           {"no.such.setting", "1"}};
    for (const auto& each : refused) {
      const Value made = ask(caller, request::create_topic("new", 1, 3, {each})).topic();
      EXPECT_EQ(made.status(), Status::invalid_config) << each.first;
      EXPECT_THAT(made["why"].text(), HasSubstr(each.first));
      EXPECT_EQ(alter(caller, setting({{"retention.bytes", "5000"}, each})),
                Status::invalid_config);
    }
    EXPECT_EQ(alter(caller, setting({{"retention.bytes", "5000"}}).with("validate_only", true)),
              Status::none);
    EXPECT_EQ(value_of(caller, "retention.bytes"), "-1");
    EXPECT_EQ(describe_topic(caller, "new").status(), Status::unknown_topic_or_partition);
    EXPECT_EQ(alter(caller, request::describe_settings("new")), Status::unknown_topic_or_partition);
  });
}

/// As a tool does that changes one setting with the older request, which replaces them all.
TEST_F(Kafka, AllThatIsDescribedCanBeSetAgain) {
  log.retention = 1h;
  run([this](Client& client) {
    KafkaCaller& caller = dial();
    const Value described = ask(caller, request::describe_settings("log"))["resources"].at(0);
    Settings all;
    for (const Value& each : described["settings"].items())
      all.emplace_back(each["name"].text(), each["value"].text());
    EXPECT_EQ(alter(caller, request::alter_settings(Api::alter_configs, "log", all)), Status::none);
    for (const auto& [name, value] : all) EXPECT_EQ(value_of(caller, name), value) << name;
    EXPECT_EQ(client.stream("log").value().options.retention, 1h);
    EXPECT_EQ(produce(caller, pack({{"a"}})).status(), Status::none);
  });
}

TEST_F(Kafka, OnlyTheOlderRequestResetsTheSettingsThatItDoesNotName) {
  run([this](Client&) {
    KafkaCaller& caller = dial();
    EXPECT_EQ(alter(caller, setting({{"retention.ms", "60000"}})), Status::none);
    EXPECT_EQ(alter(caller, setting({{"max.message.bytes", "500"}})), Status::none);
    EXPECT_EQ(value_of(caller, "retention.ms"), "60000");
    const std::string large = pack({{std::string(500, 'a')}});
    EXPECT_EQ(produce(caller, large).status(), Status::message_too_large);
    const Value removal{{"name", "max.message.bytes"}, {"operation", 1}};
    EXPECT_EQ(
        alter(caller,
              setting({}).with("resources", {{"kind", 2}, {"name", "log"}, {"settings", removal}})),
        Status::none);
    EXPECT_EQ(produce(caller, large).status(), Status::none);
    EXPECT_EQ(alter(caller, request::alter_settings(Api::alter_configs, "log",
                                                    {{"compression.type", "gzip"}})),
              Status::none);
    EXPECT_EQ(value_of(caller, "retention.ms"), "-1");
    EXPECT_LT(fetch(caller, 0)["records"].text().size(), 200);
  });
}

TEST_F(Kafka, ANodesSettingsAreDescribedButNotAltered) {
  run([this](Client&) {
    KafkaCaller& caller = dial();
    const Value node{{"resources", {{"kind", 4}, {"name", "1"}}}};
    EXPECT_EQ(setting_in(ask(caller, {Api::describe_configs, node}), "auto.create.topics.enable"),
              "true");
    EXPECT_EQ(alter(caller, {Api::alter_configs, node}), Status::invalid_request);
  });
}

}  // namespace
}  // namespace weir::test
