// The requests and versions that a node takes.

#include <fmt/core.h>

#include <fstream>
#include <iterator>

#include "sim/kafka/samples.h"
#include "tests/kafka/rig.h"

namespace weir::test {
namespace {

/// Some clients guess the broker's release from a few of the ranges, and then rely on the rest.
TEST_F(Kafka, TheAdvertisedVersionsAreThoseOfKafka36) {
  run([this](Client&) {
    List expected;
    for (const Schema& schema : schemas())
      expected.push_back(
          {{"key", static_cast<int>(schema.api)}, {"oldest", 0}, {"newest", schema.newest}});
    KafkaCaller& caller = dial();
    EXPECT_EQ(ask(caller, request::api_versions())["apis"], expected);
    caller.send(request::api_versions(), 99);
    const Value fallback = caller.receive(Api::api_versions, 1s, 0).value();
    EXPECT_EQ(fallback.status(), Status::unsupported_version);
    EXPECT_EQ(fallback["apis"], expected);
  });
}

TEST(KafkaManual, ListsTheVersions) {
  std::ifstream file(WEIR_KAFKA_MANUAL);
  const std::string manual(std::istreambuf_iterator<char>(file), {});
  for (const Schema& schema : schemas()) {
    const std::string row =
        fmt::format("| {} | {} | {} |", schema.name, static_cast<int>(schema.api),
                    schema.newest == 0 ? "0" : fmt::format("0 to {}", schema.newest));
    EXPECT_NE(manual.find(row), std::string::npos) << row;
  }
}

TEST_F(Kafka, EveryRequestIsAnsweredInEachOfItsVersionsAndInNoLaterOne) {
  run([this](Client&) {
    const std::vector<Request> samples = sample_requests("log", describe_topic(dial())["id"]);
    ASSERT_EQ(samples.size(), schemas().size());
    for (std::size_t each = 0; each < samples.size(); ++each) {
      const Schema& schema = schemas()[each];
      ASSERT_EQ(samples[each].api, schema.api);
      for (Version version = 0; version <= schema.newest; ++version) {
        // Several times, so that the unknown tagged fields come in different places.
        for (int tries = version >= schema.flexible_since ? 8 : 1; tries > 0; --tries)
          EXPECT_NO_THROW(ask(dial(), samples[each], version)) << schema.name << ' ' << version;
      }
      if (schema.api == Api::api_versions) continue;
      KafkaCaller& caller = dial();
      caller.send(samples[each], static_cast<Version>(schema.newest + 1));
      expect_closed(caller);
    }
  });
}

TEST_F(Kafka, EachVersionOfTheCommonRequestsMeansTheSame) {
  run([this](Client&) {
    KafkaCaller& caller = dial();
    const auto in_each = [&caller](const Request& request, auto check) {
      for (Version version = 0; version <= schema_of(request.api).newest; ++version) {
        SCOPED_TRACE(fmt::format("{} {}", schema_of(request.api).name, version));
        check(ask(caller, request, version), version);
      }
    };
    in_each(request::produce({"log"}, pack({{"a"}})), [](const Value& answer, Version version) {
      EXPECT_EQ(answer.partition()["offset"], version);
    });
    in_each(request::list_offsets({"log"}, kLatest),
            [](const Value& answer, Version) { EXPECT_EQ(offset_listed(answer), 10); });
    in_each(request::fetch({"log", 0, describe_topic(caller)["id"]}, 4),
            [](const Value& answer, Version) {
              EXPECT_EQ(answer.partition()["next"], 10);
              EXPECT_EQ(notes_in(answer.partition()).size(), 6);
            });
    in_each(request::metadata("log"), [](const Value& answer, Version) {
      EXPECT_EQ(answer["brokers"].at(1)["host"], "n2");
      EXPECT_EQ(answer["brokers"].at(1)["port"], 9092);
      EXPECT_EQ(answer.partition()["in_sync"].size(), 3);
    });
    in_each(request::commit({"crew"}, {"log"}, 7, "why"), [](const Value& answer, Version) {
      EXPECT_EQ(answer.partition().status(), Status::none);
    });
    in_each(request::positions("crew", {{"name", "log"}, {"partitions", 0}}),
            [](const Value& answer, Version) {
              EXPECT_EQ(positions_in(answer).partition()["offset"], 7);
              EXPECT_EQ(positions_in(answer).partition()["metadata"], "why");
            });
    in_each(request::describe_settings("log"), [](const Value& answer, Version) {
      EXPECT_EQ(setting_in(answer, "cleanup.policy"), "delete");
    });
  });
}

TEST(KafkaClientCodec, RefusesWhatTheSchemaDoesNotAllow) {
  // The correlation id, no error, and one mechanism.
  const std::string good = "\0\0\0\1\0\0\0\0\0\1\0\1P"s;
  EXPECT_EQ(decode(Api::sasl_handshake, 1, good).body["mechanisms"], List{"P"});
  for (const std::string& bad :
       {good + '\0', good.substr(0, good.size() - 1), good.substr(0, 10) + "\xff\xff",
        good.substr(0, 6) + "\xff\xff\xff\xff"}) {
    EXPECT_THROW(decode(Api::sasl_handshake, 1, bad), std::runtime_error);
  }
  for (const Format format : {Format::plain, Format::timestamped, Format::batched}) {
    for (int compression = 0; compression <= 4; ++compression) {
      std::string records =
          pack({{"a"}, {"b"}}, {format, static_cast<Compression>(compression), {}, true});
      EXPECT_EQ(unpack(records).at(1).offset, 1);
      records.back() ^= 1;
      EXPECT_THROW(unpack(records), std::runtime_error);
    }
  }
}

}  // namespace
}  // namespace weir::test
