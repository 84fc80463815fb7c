#include <fmt/ranges.h>

#include <algorithm>
#include <map>
#include <set>
#include <utility>

#include "sim/checks/checks.h"
#include "sim/plan/duration.h"

namespace weir::sim {
namespace {

/// By partition and offset, which record is there.
using KafkaLog = std::map<std::pair<std::int32_t, std::int64_t>, std::size_t>;

void check_kafka_stream(const KafkaRecord& record, const std::vector<KafkaSight>& stream,
                        std::string_view name, Judge& judge) {
  std::vector<int> copies(record.sends.size());
  // By producer, the partition that it named, and the one that has the record.
  std::map<std::tuple<std::string_view, std::int32_t, std::int32_t>, std::size_t> latest;
  for (const KafkaSight& seen : stream) {
    judge.expect(seen.send < copies.size() && seen.intact, {},
                 "Offset {} of {}/{} holds a record that nobody produced.", seen.offset, name,
                 seen.partition);
    const KafkaSend& send = record.sends[seen.send];
    ++copies[seen.send];
    if (!send.idempotent) continue;
    judge.expect(copies[seen.send] == 1, {}, "Record {} of the idempotent {} is in {} twice.",
                 seen.send, send.producer, name);
    const std::size_t before =
        std::exchange(latest[{send.producer, send.partition, seen.partition}], seen.send);
    judge.expect(before <= seen.send, {}, "{}/{} holds record {} of {} before its record {}.", name,
                 seen.partition, before, send.producer, seen.send);
  }
  for (std::size_t each = 0; each < copies.size(); ++each) {
    const KafkaSend& send = record.sends[each];
    judge.expect(send.acknowledged == kNever || copies[each] > 0, {},
                 "Record {} of {} was acknowledged, and is not in {}.", each, send.producer, name);
  }
}

void check_kafka_offsets(const KafkaRecord& record, Judge& judge) {
  KafkaLog log;
  for (const KafkaSight& seen : *record.topic) log[{seen.partition, seen.offset}] = seen.send;
  const auto holds = [&log](std::int32_t partition, std::int64_t offset, std::size_t send) {
    const auto found = log.find({partition, offset});
    return found != log.end() && found->second == send;
  };
  for (std::size_t each = 0; each < record.sends.size(); ++each) {
    const KafkaSend& send = record.sends[each];
    for (const std::int64_t offset : send.offsets) {
      judge.expect(holds(send.partition, offset, each), {},
                   "Record {} was acknowledged at offset {} of partition {}, where it is not.",
                   each, offset, send.partition);
    }
  }
  for (const KafkaFetch& fetch : record.fetches) {
    std::int64_t next = fetch.from;
    for (const KafkaSight& seen : fetch.records) {
      judge.expect(
          seen.offset == next++ && seen.intact && holds(seen.partition, seen.offset, seen.send), {},
          "A fetch of partition {} from {} brought record {} at {}, which is out of turn, changed, "
          "or not there.",
          seen.partition, fetch.from, seen.send, seen.offset);
    }
  }
}

void check_kafka_ends(const KafkaRecord& record, Judge& judge) {
  for (const KafkaEnd& end : record.ends) {
    const auto beyond = [&end](const KafkaSend& send) {
      return send.partition == end.partition && send.acknowledged < end.asked &&
             send.offsets.front() >= end.offset;
    };
    judge.expect(std::ranges::none_of(record.sends, beyond), {},
                 "At {} partition {} was said to end at {}, before an acknowledged record.",
                 format_time(end.asked.time), end.partition, end.offset);
  }
}

void check_kafka_searches(const KafkaRecord& record, Judge& judge) {
  for (const KafkaSearch& search : record.searches) {
    const auto first = std::ranges::find_if(*record.topic, [&search](const KafkaSight& seen) {
      return seen.partition == search.partition && seen.timestamp >= search.time;
    });
    const bool exists = first != record.topic->end();
    const auto shows_it_stored = [&](const KafkaSend& send) {
      return send.partition == search.partition && send.acknowledged < search.asked &&
             send.offsets.front() >= first->offset;
    };
    judge.expect(search.offset < 0 ? !exists || std::ranges::none_of(record.sends, shows_it_stored)
                                   : exists && search.offset == first->offset &&
                                         search.timestamp == first->timestamp,
                 {},
                 "At {} a search of partition {} for the time {} led to offset {} with the "
                 "timestamp {}, but "
                 "the first record that is so late is at {}.",
                 format_time(search.asked.time), search.partition, search.time, search.offset,
                 search.timestamp, exists ? first->offset : -1);
  }
}

void check_kafka_instances(const KafkaRecord& record, Judge& judge) {
  // By a static member's id, the join that gave it.
  std::map<std::string_view, const KafkaJoin*> admissions;
  for (const KafkaJoin& join : record.joins) {
    if (!join.instance.empty()) admissions.try_emplace(join.member, &join);
  }
  for (const KafkaClaim& claim : record.claims) {
    judge.expect(claim.answer != KafkaClaim::Answer::fenced || claim.rivalled, {},
                 "At {} the static member {} was fenced, though it had no twin.",
                 format_time(claim.sent.time), claim.instance);
    const auto own = admissions.find(claim.member);
    if (claim.answer != KafkaClaim::Answer::honoured || own == admissions.end()) continue;
    const auto replaces = [&](const auto& other) {
      const KafkaJoin& join = *other.second;
      return join.instance == claim.instance && own->second->answered < join.asked &&
             join.answered < claim.sent;
    };
    judge.expect(std::ranges::none_of(admissions, replaces), {},
                 "A request of {}, sent at {}, succeeded after another member had replaced it.",
                 claim.member, format_time(claim.sent.time));
  }
}

void check_kafka_administration(const KafkaRecord& record, Judge& judge) {
  for (const KafkaReadBack& read : record.read_backs) {
    judge.expect(read.found == read.expected, {}, "An administrator found {} to be {}, and not {}.",
                 read.subject, read.found, read.expected);
  }
}

void check_kafka_brokers(const KafkaRecord& record, Judge& judge) {
  for (const KafkaCensus& census : record.censuses) {
    judge.expect(census.listed == census.up, {},
                 "Long after the faults, n{} listed the brokers {} while the nodes {} were up.",
                 census.node, census.listed, census.up);
  }
}

/// Whether a group may have been forgotten between two moments: after a week without a commit, or
/// after ten minutes without members if it has no positions. It then begins anew.
bool may_be_forgotten(const Evidence& evidence, const std::string& group, Moment from, Moment to) {
  const KafkaRecord& record = evidence.kafka;
  const auto lapsed_by = [&](Duration time) {
    const auto joined_lately = [&](const KafkaJoin& join) {
      return join.group == group && join.answered.time < time &&
             join.asked.time > time - evidence.shortest(std::chrono::minutes(10));
    };
    const auto committed_lately = [&](const KafkaCommit& commit) {
      return commit.group == group && commit.acknowledged.time < time &&
             commit.sent.time > time - evidence.shortest(std::chrono::days(7));
    };
    return time - from.time >= evidence.shortest(std::chrono::minutes(9)) &&
           std::ranges::none_of(record.joins, joined_lately) &&
           std::ranges::none_of(record.commits, committed_lately);
  };
  return lapsed_by(to.time) || std::ranges::any_of(record.joins, [&](const KafkaJoin& join) {
           return join.answered <= to && lapsed_by(join.answered.time);
         });
}

void check_kafka_generations(const Evidence& evidence, Judge& judge) {
  const KafkaRecord& record = evidence.kafka;
  std::map<std::pair<std::string_view, std::int32_t>, const KafkaJoin*> firsts;
  for (const KafkaJoin& join : record.joins) {
    const KafkaJoin*& first =
        firsts.try_emplace({join.group, join.generation}, &join).first->second;
    if (may_be_forgotten(evidence, join.group, first->asked, join.answered)) first = &join;
    const std::string& leader = first->leader;
    judge.expect(leader == join.leader, {}, "Generation {} of {} has two leaders, {} and {}.",
                 join.generation, join.group, leader, join.leader);
  }
  for (const KafkaCommit& commit : record.commits) {
    if (commit.acknowledged == kNever) continue;
    const auto supersedes = [&](const KafkaJoin& join) {
      return join.group == commit.group && join.generation > commit.generation &&
             join.answered < commit.sent &&
             !may_be_forgotten(evidence, join.group, join.asked, commit.acknowledged);
    };
    judge.expect(std::ranges::none_of(record.joins, supersedes), {},
                 "A commit of generation {} of {}, sent at {}, was taken after a later generation "
                 "had begun.",
                 commit.generation, commit.group, format_time(commit.sent.time));
  }
}

void check_kafka_positions(const Evidence& evidence, Judge& judge) {
  const KafkaRecord& record = evidence.kafka;
  for (const KafkaResumption& resumed : record.resumptions) {
    const auto concerns = [&resumed](const KafkaCommit& commit) {
      return commit.group == resumed.group && commit.partition == resumed.partition;
    };
    const KafkaCommit* given = resumed.commit && *resumed.commit < record.commits.size()
                                   ? &record.commits[*resumed.commit]
                                   : nullptr;
    judge.expect(
        given != nullptr ? concerns(*given) && given->offset == resumed.offset && !given->refused
                         : resumed.offset == -1,
        {}, "{} was given the position {} in partition {}, which was refused or never committed.",
        resumed.group, resumed.offset, resumed.partition);
    const auto replaces = [&](const KafkaCommit& commit) {
      return concerns(commit) && commit.acknowledged < resumed.asked &&
             (given == nullptr || given->acknowledged < commit.sent ||
              given->generation < commit.generation) &&
             !may_be_forgotten(evidence, commit.group, commit.sent, resumed.answered);
    };
    judge.expect(std::ranges::none_of(record.commits, replaces), {},
                 "At {} {} was given the position {} in partition {}, though a later commit had "
                 "been acknowledged.",
                 format_time(resumed.asked.time), resumed.group, resumed.offset, resumed.partition);
  }
}

void check_kafka_subscribers(const Evidence& evidence, Judge& judge) {
  std::set<std::pair<Handle, std::size_t>> received;
  for (const Operation& operation : evidence.history) {
    const auto* receive = std::get_if<call::Receive>(&operation.call);
    if (receive == nullptr) continue;
    for (const Message& message : receive->answer) {
      if (!message.topic.starts_with(kKafkaTopics)) continue;
      const std::size_t send = std::stoul(message.payload.value());
      judge.expect(!evidence.kafka.sends.at(send).idempotent ||
                       received.emplace(receive->subscription, send).second,
                   {&operation}, "A subscriber got record {} of an idempotent producer twice.",
                   send);
    }
  }
}

}  // namespace

void check_kafka(const Case& run, Judge& judge) {
  const KafkaRecord& record = run.evidence.kafka;
  if (record.topic) {
    check_kafka_stream(record, *record.topic, "the topic", judge);
    check_kafka_offsets(record, judge);
    check_kafka_searches(record, judge);
    if (record.copies) check_kafka_stream(record, *record.copies, "the other stream", judge);
  }
  check_kafka_ends(record, judge);
  check_kafka_instances(record, judge);
  check_kafka_administration(record, judge);
  check_kafka_brokers(record, judge);
  check_kafka_generations(run.evidence, judge);
  check_kafka_positions(run.evidence, judge);
  if (!record.sends.empty()) check_kafka_subscribers(run.evidence, judge);
}

}  // namespace weir::sim
