// How a connection commits, fetches and deletes a group's positions.

#include <algorithm>
#include <map>
#include <set>
#include <utility>

#include "core/frontends/kafka/connection.h"

namespace weir::kafka {
namespace {

constexpr std::size_t kMaxCommitMetadataBytes = 4096;

void fail_the_rest(Topics<PartitionStatus>& topics, Status status) {
  for (Topic<PartitionStatus>& topic : topics) {
    for (PartitionStatus& each : topic.partitions) {
      if (each.status == Status::none) each.status = status;
    }
  }
}

/// The topics that the group's members want. Nothing if they are not all known to be consumers.
std::optional<std::set<std::string>> subscriptions_of(const wire::GroupReport& group) {
  std::set<std::string> all;
  for (const wire::GroupReport::Member& member : group.members) {
    Reader reader(Bytes::copy_of(member.metadata));
    reader.read<Version>();
    const auto topics = reader.read<std::vector<std::string>>();
    if (group.protocol_type != "consumer" || reader.failed()) return std::nullopt;
    all.insert(topics.begin(), topics.end());
  }
  return all;
}

}  // namespace

void Connection::handle(Exchange& exchange, OffsetCommit& request) {
  OffsetCommit::Response response;
  wire::CommitOffsets commit;
  answer_each(request.topics, response.answers,
              [&](const std::string& topic, const OffsetCommit::Partition& asked,
                  PartitionStatus& answered) {
                const Checked<const wire::DestinationMap*> stream = readable(topic, asked.index);
                answered.status = asked.metadata.size() > kMaxCommitMetadataBytes
                                      ? Status::offset_metadata_too_large
                                      : status_in(stream);
                if (answered.status == Status::none)
                  commit.positions.push_back(
                      {topic, asked.index, (*stream)->created, asked.offset, asked.metadata});
              });
  if (commit.positions.empty()) return answer(exchange, response);
  step({participant(request.group, request.member, request.instance, request.generation),
        std::move(commit)},
       [this, &exchange, response](const Checked<wire::GroupVerdict>& result) mutable {
         fail_the_rest(response.answers, status_in(result));
         answer(exchange, response);
       });
}

OffsetFetch::Answer Connection::positions_for(const OffsetFetch::Wanted& wanted,
                                              Checked<std::optional<Positions>> positions) const {
  if (positions && !*positions) positions = refuse(Status::group_authorization_failed);
  // This node's map may not have the stream or the partition yet. Answering "no position" would
  // make the client start elsewhere, so the client is told to retry.
  const auto unheard_of = [this](const wire::GroupPosition& each) {
    const auto stream = namespace_context_->find(each.stream);
    return each.created > namespace_context_->map().version ||
           (stream && (*stream)->created == each.created &&
            std::cmp_greater_equal(each.partition, (*stream)->partitions.size()));
  };
  if (!server_context_.gateway.serves() ||
      (positions && std::ranges::any_of(**positions, unheard_of)))
    positions = refuse(Status::coordinator_not_available);
  OffsetFetch::Answer found{wanted.group, status_in(positions)};
  std::map<std::pair<std::string, std::int32_t>, OffsetFetch::Position> known;
  for (wire::GroupPosition& each : positions ? std::move(**positions) : Positions()) {
    if (const auto stream = readable(each.stream, each.partition);
        stream && (*stream)->created == each.created) {
      known[{each.stream, each.partition}] = {each.partition, each.offset,
                                              std::move(each.metadata)};
    }
  }
  if (!wanted.topics) {
    for (auto& [place, each] : known) {
      if (found.topics.empty() || found.topics.back().name != place.first)
        found.topics.push_back({place.first});
      found.topics.back().partitions.push_back(std::move(each));
    }
    return found;
  }
  answer_each(
      *wanted.topics, found.topics,
      [&](const std::string& topic, const Index& partition, OffsetFetch::Position& answered) {
        const bool forbidden =
            status_in(readable(topic, partition.index)) == Status::topic_authorization_failed;
        answered.status = forbidden ? Status::topic_authorization_failed : found.status;
        const auto kept = known.find({topic, partition.index});
        // A partition's metadata is sent once, however often the request names the
        // partition.
        if (kept != known.end())
          answered = {partition.index, kept->second.offset,
                      std::exchange(kept->second.metadata, {})};
      });
  return found;
}

void Connection::handle(Exchange& exchange, OffsetFetch& request) {
  std::set<std::string> seen;
  std::erase_if(request.groups, [&seen](const OffsetFetch::Wanted& each) {
    return !seen.insert(each.group).second;
  });
  answer_in_turn<OffsetFetch>(
      exchange, std::move(request.groups),
      [this](const OffsetFetch::Wanted& wanted, const auto& done) {
        const auto respond = [this, wanted, done](Checked<std::optional<Positions>> positions) {
          done(positions_for(wanted, std::move(positions)));
        };
        if (const Status status = check_group(wanted.group); status != Status::none)
          return respond(refuse(status));
        namespace_context_->coordinator.ask<std::optional<Positions>>(
            wire::GetPositions{participant(wanted.group)}, serving_.guard(respond));
      });
}

void Connection::handle(Exchange& exchange, OffsetDelete& request) {
  using Response = OffsetDelete::Response;
  report_on(request.group, [this, &exchange, request](const Checked<wire::GroupReport>& group) {
    if (!group) return answer(exchange, Response{status_in(group)});
    if (!rights_.admin && !group->user.empty() && group->user != rights_.user)
      return answer(exchange, Response{Status::group_authorization_failed});
    const std::optional<std::set<std::string>> subscribed = subscriptions_of(*group);
    if (!subscribed) return answer(exchange, Response{Status::non_empty_group});
    Response response;
    wire::DeleteOffsets deletion;
    answer_each(request.topics, response.topics,
                [&](const std::string& topic, const Index& asked, PartitionStatus& answered) {
                  answered.status = subscribed->contains(topic)
                                        ? Status::group_subscribed_to_topic
                                        : status_in(readable(topic, asked.index));
                  if (answered.status == Status::none)
                    deletion.partitions.emplace_back(topic, asked.index);
                });
    step({participant(request.group, {}, {}, group->generation), std::move(deletion)},
         [this, &exchange, response](const Checked<wire::GroupVerdict>& result) {
           answer(exchange, result ? response : Response{status_in(result)});
         });
  });
}

}  // namespace weir::kafka
