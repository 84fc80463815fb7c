// Producing and fetching.

#include "sim/kafka/octets.h"
#include "tests/kafka/rig.h"

namespace weir::test {
namespace {

std::string stamped(const std::string& value, std::int32_t sequence, std::int16_t epoch = 0,
                    std::int64_t producer = 7) {
  return pack({{value}}, {.stamp = {producer, epoch, sequence}});
}

TEST_F(Kafka, NullAndEmptyStayDistinctAndTimestampsSurvive) {
  run([this](Client& client) {
    const std::vector<KafkaNote> notes{
        {std::nullopt, "", {}, 5000, 0},
        {"", std::nullopt, {}, 4000, 1},
        {"v", "k", {{"null", std::nullopt}, {"empty", ""}, {"null", "again"}}, 0, 2}};
    EXPECT_EQ(produce(dial(), pack(notes))["offset"], 0);
    EXPECT_EQ(notes_in(fetch(dial(2), 0)), notes);
    const auto stored = client.fetch({.stream = "log"}).get().value();
    ASSERT_EQ(stored.size(), 3);
    for (std::size_t each = 0; each < 3; ++each) {
      EXPECT_EQ(stored[each].message,
                (Message{"log", notes[each].value, notes[each].key, {}, notes[each].headers, 0}));
    }
  });
}

TEST_F(Kafka, EveryFormatAndCompressionIsTakenAndEveryFormatServed) {
  run([this](Client&) {
    KafkaCaller& caller = dial();
    std::int64_t next = 0;
    for (const Format format : {Format::plain, Format::timestamped, Format::batched}) {
      for (int compression = 0; compression <= 5; ++compression, next += 2) {
        const Packing packing{format,
                              static_cast<Compression>(compression == 5 ? 2 : compression),
                              {},
                              compression == 5};
        EXPECT_EQ(produce(caller, pack({{std::string(9000, 'a')}, {"b", "k"}}, packing))["offset"],
                  next);
      }
    }
    for (Version version = 0; version <= schema_of(Api::fetch).newest; ++version) {
      const std::vector<KafkaNote> notes = notes_in(fetch(caller, 1, "log", version));
      ASSERT_EQ(notes.size(), next - 1);
      EXPECT_EQ(notes.back().offset, next - 1);
      EXPECT_EQ(notes.back().key, "k");
      EXPECT_EQ(notes.back().timestamp.has_value(), version >= 2);
    }
  });
}

TEST_F(Kafka, ABadBatchGetsItsErrorAndStoresNothing) {
  config.limits.max_message_bytes = 1000;
  run([this](Client& client) {
    KafkaCaller& caller = dial();
    const std::string good = pack({{"a"}, {"b"}});
    const auto changed = [&good](std::size_t at, char byte) {
      return std::string(good).replace(at, 1, 1, byte);
    };
    EXPECT_EQ(produce(caller, changed(good.size() - 2, 'x')).status(), Status::corrupt_message);
    EXPECT_EQ(produce(caller, reseal(changed(22, 1))).status(), Status::corrupt_message);
    EXPECT_EQ(produce(caller, reseal(changed(22, 7))).status(),
              Status::unsupported_compression_type);
    EXPECT_EQ(produce(caller, reseal(changed(22, 0x10))).status(), Status::invalid_txn_state);
    EXPECT_EQ(produce(caller, reseal(changed(60, 3))).status(), Status::invalid_record);
    EXPECT_EQ(produce(caller, "").status(), Status::invalid_record);
    for (std::size_t size = 61; size < good.size(); ++size) {
      EXPECT_EQ(produce(caller, reseal(good.substr(0, size))).status(), Status::invalid_record);
    }
    EXPECT_THAT(produce(caller, pack({{"a"}, {std::string(1001, 'b')}}))["why"].text(),
                HasSubstr("over the limit of 1000"));
    for (int compression = 1; compression <= 4; ++compression) {
      const Value bomb =
          produce(caller, pack({{std::string(config.max_batch_bytes() + 1, 'a')}},
                               {.compression = static_cast<Compression>(compression)}));
      EXPECT_EQ(bomb.status(), Status::message_too_large);
      EXPECT_THAT(bomb["why"].text(), HasSubstr("inflates past the limit"));
    }
    EXPECT_EQ(produce(caller, good, "none").status(), Status::unknown_topic_or_partition);
    EXPECT_EQ(produce(caller, good)["offset"], 0);
    EXPECT_THAT(held(client), ElementsAre("a", "b"));
  });
}

TEST_F(Kafka, AMalformedRequestClosesOnlyItsConnection) {
  run([this](Client&) {
    KafkaCaller& bystander = dial();
    std::string cut = encode(request::produce({"log"}, pack({{"a"}})), 8).substr(4);
    cut.pop_back();
    for (const std::string& bytes :
         {sized(cut), encode({Api::metadata}, 13), "GET / HTTP/1.1\r\n\r\n"s,
          "\0\0\0\x0a\0\x7f\0\0\0\0\0\0\0\0"s, "\0\0\0\x0e\0\3\0\1\0\0\0\0\0\0\x7f\xff\xff\xff"s}) {
      KafkaCaller& caller = dial();
      caller.send_bytes(bytes);
      expect_closed(caller);
      EXPECT_EQ(fetch(bystander, 0)["next"], 0);
    }
  });
}

TEST_F(Kafka, AnIdempotentBatchIsStoredOnceAndInItsTurnThroughAnyNode) {
  run([this](Client& client) {
    KafkaCaller& one = dial(1);
    KafkaCaller& two = dial(2);
    EXPECT_EQ(produce(one, stamped("x", 1)).status(), Status::unknown_producer_id);
    EXPECT_EQ(produce(one, stamped("a", 0))["offset"], 0);
    EXPECT_EQ(produce(two, stamped("a", 0))["offset"], 0);
    EXPECT_EQ(produce(two, stamped("x", 2)).status(), Status::out_of_order_sequence_number);
    EXPECT_EQ(produce(two, stamped("x", 1, 1)).status(), Status::out_of_order_sequence_number);
    EXPECT_EQ(produce(two, stamped("b", 1))["offset"], 1);
    EXPECT_EQ(produce(two, stamped("c", 0, 1))["offset"], 2);
    EXPECT_EQ(produce(one, stamped("x", 2)).status(), Status::invalid_producer_epoch);
    EXPECT_EQ(produce(one, stamped("d", 0, 0, 8))["offset"], 3);
    EXPECT_THAT(held(client), ElementsAre("a", "b", "c", "d"));
    for (std::int32_t sequence = 1; sequence <= 8; ++sequence)
      produce(one, stamped("e", sequence, 1));
    EXPECT_EQ(produce(two, stamped("e", 1, 1))["offset"], 4);
    EXPECT_EQ(produce(two, stamped("c", 0, 1)).status(), Status::duplicate_sequence_number);
    EXPECT_EQ(list_offset(one, kLatest)["offset"], 12);
  });
}

TEST_F(Kafka, AnotherBatchUnderAUsedSequenceDoesNotPassForARepeat) {
  run([this](Client& client) {
    KafkaCaller& caller = dial();
    EXPECT_EQ(produce(caller, pack({{"a"}, {"b"}}, {.stamp = {7, 0, 0}}))["offset"], 0);
    for (const std::string& other :
         {pack({{"a"}, {"c"}}, {.stamp = {7, 0, 0}}), stamped("a", 0), stamped("c", 1)}) {
      EXPECT_EQ(produce(caller, other).status(), Status::out_of_order_sequence_number);
    }
    EXPECT_THAT(held(client), ElementsAre("a", "b"));
  });
}

TEST_F(Kafka, ARecordReachesAllThatIsBoundToItsTopicOnce) {
  run([this](Client& client) {
    ASSERT_TRUE(client.create_stream({"orders.eu", {"elsewhere"}}));
    ASSERT_TRUE(client.create_stream({"all", {"orders/#"}}));
    ASSERT_TRUE(client.create_queue({.name = "jobs", .bindings = {"+/eu"}, .max_messages = 1}));
    Subscription live = client.subscribe({.filters = {"orders/eu"}}).value();
    for (const int node : {1, 2})
      EXPECT_EQ(produce(dial(node), stamped("a", 0), "orders.eu")["offset"], 0);
    EXPECT_THAT(held(client, "orders.eu"), ElementsAre("a"));
    EXPECT_THAT(held(client, "all"), ElementsAre("a"));
    EXPECT_EQ(client.queue_counts("jobs").value().ready, 1);
    outside.sleep(1s);
    EXPECT_THAT(live.receive(1s).get().value(), ElementsAre(Message{"orders/eu", "a"}));
    const Value full = produce(dial(), pack({{"b"}, {"c"}}), "orders.eu");
    EXPECT_EQ(full.status(), Status::policy_violation);
    EXPECT_THAT(full["why"].text(), HasSubstr("not yet in 'jobs': the queue is full"));
    ASSERT_TRUE(client.update_queue("jobs", {.max_messages = 2}));
    outside.sleep(1s);
    EXPECT_EQ(client.queue_counts("jobs").value().ready, 3);
  });
}

TEST_F(Kafka, AFullQueueHoldsAnIdempotentProducerBackUntilItTakesTheWholeBatch) {
  run([this](Client& client) {
    ASSERT_TRUE(client.create_queue({.name = "jobs", .bindings = {"log"}, .max_messages = 1}));
    EXPECT_EQ(produce(dial(), stamped("a", 0))["offset"], 0);
    const std::string batch = pack({{"b"}, {"c"}}, {.stamp = {7, 0, 1}});
    for (const int node : {1, 2})
      EXPECT_EQ(produce(dial(node), batch).status(), Status::not_enough_replicas_after_append);
    ASSERT_TRUE(client.update_queue("jobs", {.max_messages = 2}));
    outside.sleep(1s);
    for (const int node : {3, 1}) EXPECT_EQ(produce(dial(node), batch)["offset"], 1);
    EXPECT_THAT(held(client), ElementsAre("a", "b", "c"));
    EXPECT_EQ(client.queue_counts("jobs").value().ready, 3);
  });
}

TEST_F(Kafka, AFullQueueKeepsNoOtherDestinationWaiting) {
  run([this](Client& client) {
    ASSERT_TRUE(client.create_queue({.name = "jobs", .bindings = {"log"}, .max_messages = 1}));
    ASSERT_TRUE(client.create_queue({.name = "all", .bindings = {"log"}}));
    EXPECT_EQ(produce(dial(), pack({{"a"}})).status(), Status::none);
    for (int i = 0; i < 5; ++i)
      EXPECT_EQ(produce(dial(), pack({{"b"}})).status(), Status::policy_violation);
    outside.sleep(1s);
    EXPECT_EQ(client.queue_counts("all").value().ready, 6);
    ASSERT_TRUE(client.update_queue("jobs", {.max_messages = 100}));
    outside.sleep(1s);
    EXPECT_EQ(produce(dial(), pack({{"c"}})).status(), Status::none);
    for (const char* name : {"jobs", "all"}) EXPECT_EQ(client.queue_counts(name).value().ready, 7);
  });
}

TEST_F(Kafka, AFetchWaitsForRecordsAndKeepsToItsLimits) {
  run([this](Client& client) {
    KafkaCaller& caller = dial();
    caller.send(request::fetch({"log"}, 0).with("wait", 20'000).with("min_bytes", 500), 12);
    for (const std::size_t size : {100, 400}) {
      EXPECT_FALSE(caller.receive_frame(2s));
      ASSERT_TRUE(client.publish({"log", std::string(size, 'a')}).get());
    }
    const auto records = [](const Value& response) {
      return notes_in(response.partition()).size();
    };
    EXPECT_EQ(records(caller.receive(Api::fetch, 1s, 12).value()), 2);
    EXPECT_EQ(records(ask(caller, request::fetch({"log"}, 0, 300), 12)), 1);
    EXPECT_EQ(records(ask(caller, request::fetch({"log"}, 1).with("max_bytes", 1), 12)), 1);
    EXPECT_EQ(fetch(caller, 3).status(), Status::offset_out_of_range);
  });
}

TEST_F(Kafka, AProducerThatWantsNoAnswerLearnsOfAnErrorByTheClose) {
  run([this](Client&) {
    KafkaCaller& caller = dial();
    caller.send(request::produce({"log"}, pack({{"a"}})).with("acks", 0));
    EXPECT_EQ(list_offset(caller, kLatest)["offset"], 1);
    caller.send(request::produce({"none"}, pack({{"a"}})).with("acks", 0));
    expect_closed(caller);
  });
}

TEST_F(Kafka, NothingIsAcknowledgedWithoutAQuorum) {
  run([this](Client&) {
    KafkaCaller& caller = dial();
    EXPECT_EQ(produce(caller, stamped("a", 0))["offset"], 0);
    crash(2);
    crash(3);
    EXPECT_THAT(produce(caller, stamped("b", 1)).status(),
                testing::AnyOf(Status::request_timed_out, Status::not_leader_or_follower));
    expect_closed(caller);
  });
}

TEST_F(Kafka, ASearchByTimeGoesByTheProducersTimestamps) {
  run([this](Client&) {
    KafkaCaller& caller = dial();
    for (const std::int64_t time : {1000, 3000, 2000}) produce(caller, pack({{"a", {}, {}, time}}));
    EXPECT_EQ(list_offset(caller, 0)["offset"], 0);
    EXPECT_EQ(list_offset(caller, 1500)["offset"], 1);
    EXPECT_EQ(list_offset(caller, 1500)["timestamp"], 3000);
    EXPECT_EQ(list_offset(caller, 3001)["offset"], -1);
    EXPECT_EQ(list_offset(caller, kGreatestTimestamp)["offset"], 1);
  });
}

TEST_F(Kafka, ASearchFindsARecordThatWasStampedAhead) {
  run([this](Client& client) {
    KafkaCaller& caller = dial();
    ASSERT_TRUE(client.publish({"log", "now"}).get());
    const std::int64_t ahead = list_offset(caller, 0)["timestamp"].number() + 600'000;
    produce(caller, pack({{"ahead", {}, {}, ahead}}));
    outside.sleep(65s);
    ASSERT_TRUE(client.publish({"log", "later"}).get());
    for (const std::int64_t time : {ahead - 590'000, ahead})
      EXPECT_EQ(list_offset(caller, time)["offset"], 1);
    EXPECT_EQ(list_offset(caller, ahead + 1)["offset"], -1);
  });
}

TEST_F(Kafka, LargeRequestsAndBatchesThatInflateAHundredfoldAreStored) {
  run([this](Client& client) {
    constexpr int kPartitions = 12;
    ASSERT_TRUE(client.create_stream({"wide", {"wide"}, kPartitions}));
    KafkaCaller& caller = dial();
    const KafkaNote large{std::string(900'000, 'a')};
    List batches;
    for (int index = 0; index < kPartitions; ++index)
      batches.push_back({{"index", index}, {"records", pack({large})}});
    const Value stored =
        ask(caller, {Api::produce, {{"topics", {{"name", "wide"}, {"partitions", batches}}}}});
    ASSERT_EQ(stored.topic()["partitions"].size(), kPartitions);
    for (const Value& each : stored.topic()["partitions"].items())
      EXPECT_EQ(each.status(), Status::none);
    const std::vector<KafkaNote> many(9000, {std::string(1000, 'b')});
    EXPECT_EQ(produce(caller, pack(many, {.compression = Compression::gzip})).status(),
              Status::none);
    EXPECT_EQ(list_offset(caller, kLatest)["offset"], many.size());
  });
}

TEST_F(Kafka, AFetchIsAboutAsSmallAsWhatWasProduced) {
  run([this](Client&) {
    KafkaCaller& caller = dial();
    constexpr std::size_t kCompressionAt = 22;
    std::vector<KafkaNote> notes;
    notes.reserve(500);
    while (notes.size() < 500)
      notes.push_back({std::to_string(notes.size()) + std::string(1000, 'a')});
    for (const char compression : {'\1', '\2', '\3', '\4'}) {
      const std::string sent = pack(notes, {.compression = static_cast<Compression>(compression)});
      const std::int64_t first = produce(caller, sent)["offset"].number();
      const Value fetched = fetch(caller, first + 1);
      EXPECT_LT(fetched["records"].text().size(), sent.size() * 3 / 2);
      EXPECT_EQ(fetched["records"].text().at(kCompressionAt), compression);
      const std::vector<KafkaNote> got = notes_in(fetched);
      ASSERT_EQ(got.size(), notes.size() - 1);
      EXPECT_EQ(got.front().offset, first + 1);
      EXPECT_EQ(got.back().value, notes.back().value);
    }
    // A client knows zstd only from version 10 on.
    EXPECT_EQ(fetch(caller, 1500, "log", 9)["records"].text().at(kCompressionAt), 0);
  });
}

TEST_F(Kafka, AnIdempotentProducerGoesOnWhenItsTopicIsMadeAgain) {
  run([this](Client&) {
    KafkaCaller& caller = dial();
    const auto new_id = [&caller] {
      return ask(caller, {Api::init_producer_id})["producer"].number();
    };
    const std::int64_t producer = new_id();
    EXPECT_EQ(produce(caller, stamped("a", 0, 0, producer))["offset"], 0);
    const Value old_id = describe_topic(caller)["id"];
    EXPECT_EQ(ask(caller, request::delete_topic("log")).topic().status(), Status::none);
    EXPECT_EQ(ask(caller, request::create_topic("log")).topic().status(), Status::none);
    for (const int node : {1, 2})
      EXPECT_EQ(produce(dial(node), stamped("b", 1, 0, producer))["offset"], 0);
    EXPECT_EQ(produce(caller, stamped("c", 2, 0, producer))["offset"], 1);
    EXPECT_EQ(produce(caller, stamped("x", 1, 0, new_id())).status(), Status::unknown_producer_id);
    EXPECT_EQ(ask(caller, request::fetch({"log", 0, old_id}, 0)).partition().status(),
              Status::unknown_topic_id);
  });
}

TEST_F(Kafka, RecordsAreDeletedUpToAnOffset) {
  run([this](Client&) {
    KafkaCaller& caller = dial();
    produce(caller, pack({{"a"}, {"b"}, {"c"}}));
    const auto trim = [&caller](std::int64_t before) {
      return ask(caller, request::delete_records({"log"}, before)).partition();
    };
    EXPECT_EQ(trim(4).status(), Status::offset_out_of_range);
    EXPECT_EQ(trim(2)["earliest"], 2);
    EXPECT_EQ(trim(1)["earliest"], 2);
    EXPECT_EQ(fetch(dial(2), 1).status(), Status::offset_out_of_range);
    EXPECT_EQ(notes_in(fetch(caller, 2)).at(0).value, "c");
    EXPECT_EQ(list_offset(caller, 0)["offset"], 2);
    EXPECT_EQ(trim(kLatest)["earliest"], 3);
    EXPECT_EQ(list_offset(caller, kEarliest)["offset"], 3);
  });
}

}  // namespace
}  // namespace weir::test
