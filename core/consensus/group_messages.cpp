// Translates messages to and from the library, field by field, as its structs hold uninitialised
// bytes. Most of the guards stand here.

#include <algorithm>

#include "core/base/assert.h"
#include "core/consensus/group.h"
#include "core/consensus/libraft.h"

namespace weir::consensus {
namespace {

/// Below this version the library counts pre-votes as votes.
constexpr unsigned char kMessageVersion = 2;

raft_message message_of(raft_message_type type) {
  raft_message message{};
  message.type = type;
  return message;
}

}  // namespace

void Group::receive(NodeId from, const Message& message) {
  std::visit([&](const auto& body) { receive(from, message.term, body); }, message.body);
  advance_transfer();
}

bool Group::deliver(NodeId from, raft_message& message, Offered offered) {
  message.server_id = from.value;
  message.server_address = "peer";
  raft_event event{};
  event.type = RAFT_RECEIVE;
  event.receive.message = &message;
  return step(event, offered);
}

bool Group::goes_before(NodeId rival, Term term, const RequestVote& request) {
  const bool tries_again = raft_state(raft_.get()) == RAFT_CANDIDATE &&
                           raft_->candidate_state.in_pre_vote && hard_.vote == settings_.self;
  // Only once in a term, since this member may be unable to win.
  return tries_again && request.pre_vote && term == hard_.term + 1 && settings_.self < rival &&
         request.last == log_.position(log_.last()) &&
         std::exchange(contested_, hard_.term) != hard_.term;
}

void Group::receive(NodeId from, Term term, const RequestVote& request) {
  end_quiescence_for(from, term, request);
  // On a slow link, two members would grant each other's pre-votes and split the vote again.
  if (goes_before(from, term, request)) {
    tracer_.probe(Probe::vote_tie_broken);
    return campaign();
  }
  raft_message message = message_of(RAFT_REQUEST_VOTE);
  message.request_vote = {
      kMessageVersion,         term.value,      from.value,      request.last.index.value,
      request.last.term.value, request.invited, request.pre_vote};
  deliver(from, message, {});
}

void Group::receive(NodeId from, Term term, const Vote& vote) {
  // Guard, stray vote result: in any other state the library reads part of a pointer as a flag.
  if (raft_state(raft_.get()) != RAFT_CANDIDATE) {
    return tracer_.probe(Probe::stray_vote_result_dropped);
  }
  raft_message message = message_of(RAFT_REQUEST_VOTE_RESULT);
  message.request_vote_result = {kMessageVersion, term.value, vote.granted, vote.pre_vote, 0, 0};
  deliver(from, message, {});
}

void Group::receive(NodeId from, Term term, const AppendEntries& append) {
  // Guard, stale reply: the library's answer to an old leader has an uninitialised index, which
  // that node could count towards a commit if it now leads the new term.
  if (term < hard_.term) {
    tracer_.probe(Probe::stale_append_answered);
    return send(from, {hard_.term, Appended{}});
  }
  quiescence_heard_ = append.quiescence ? std::optional(clock_.now()) : std::nullopt;
  heard_rewinds_ = append.rewinds;
  LogPosition previous = append.previous;
  std::span<const Entry> entries = append.entries;
  // Guard, append below snapshot: the library would put entries that our base covers at the end
  // of the log. They are committed, so they match.
  if (previous.index < log_.base().index) {
    tracer_.probe(Probe::append_below_snapshot);
    entries = entries.subspan(std::min(entries.size(), log_.base().index - previous.index));
    previous = log_.base();
  }
  // The library frees the batch, unless it takes entries. The payloads never enter it.
  void* batch = entries.empty() ? nullptr : raft_malloc(1);
  std::vector<raft_entry> described;
  described.reserve(entries.size());
  for (const Entry& each : entries) described.push_back({each.term.value, RAFT_COMMAND, {}, batch});
  raft_message message = message_of(RAFT_APPEND_ENTRIES);
  message.append_entries = {0,
                            term.value,
                            previous.index.value,
                            previous.term.value,
                            append.commit.value,
                            described.data(),
                            static_cast<unsigned>(described.size())};
  if (deliver(from, message, {previous.index + 1, entries})) raft_free(batch);
}

void Group::receive(NodeId from, Term term, Appended result) {
  // Guard, late rejection: it would move the follower's next index below its match, for good.
  result.full ? void(full_.insert(from)) : void(full_.erase(from));
  raft_index match = 0;
  if (result.rejected != LogIndex() && term == hard_.term &&
      raft_match_index(raft_.get(), from.value, &match) == 0) {
    if (result.rejected <= LogIndex(match)) return tracer_.probe(Probe::late_rejection_dropped);
    result.last = std::max(result.last, LogIndex(match));
    // All that follows a dropped append is rejected. If each of those rejections had the entries
    // repeated, the repeats would multiply until they filled the link.
    if (result.rewinds == rewinds_[from]) {
      ++rewinds_[from];
      sent_.erase(from);
    }
    rejecting_.insert(from);
  } else if (term == hard_.term && result.last != LogIndex()) {
    rejecting_.erase(from);
  }
  raft_message message = message_of(RAFT_APPEND_ENTRIES_RESULT);
  message.append_entries_result = {kMessageVersion,   term.value, result.rejected.value,
                                   result.last.value, 0,          0};
  deliver(from, message, {});
}

void Group::receive(NodeId from, Term term, const OfferSnapshot& offer) {
  WEIR_ASSERT(!muted_);
  // Guard, second snapshot: the library leaks a snapshot that arrives during an install, so it
  // never installs one. The library sees a heartbeat, and the host restarts the member from the
  // snapshot.
  if (term >= hard_.term && !log_.covers(offer.base)) {
    wanted_ = WantedSnapshot{from, offer.base.index};
    muted_ = true;  // A rejection would only bring the offer back at once.
  }
  receive(from, term, AppendEntries{offer.base, offer.base.index, {}});
  muted_ = false;
}

void Group::receive(NodeId from, Term term, const TimeoutNow& request) {
  raft_message message = message_of(RAFT_TIMEOUT_NOW);
  message.timeout_now = {0, term.value, request.last.index.value, request.last.term.value};
  deliver(from, message, {});
}

void Group::emit(const raft_message& message) {
  const NodeId to(message.server_id);
  const auto position = [](raft_index index, raft_term term) {
    return LogPosition{LogIndex(index), Term(term)};
  };
  switch (message.type) {
    case RAFT_REQUEST_VOTE: {
      const raft_request_vote& request = message.request_vote;
      return send(to, {Term(request.term),
                       RequestVote{position(request.last_log_index, request.last_log_term),
                                   request.pre_vote, request.disrupt_leader}});
    }
    case RAFT_REQUEST_VOTE_RESULT: {
      const raft_request_vote_result& vote = message.request_vote_result;
      // Guard, pre-vote term: a refusal echoes the candidate's term, so the candidate would never
      // learn the current one.
      const Term term = vote.vote_granted ? Term(vote.term) : std::max(Term(vote.term), hard_.term);
      return send(to, {term, Vote{vote.vote_granted, vote.pre_vote}});
    }
    case RAFT_APPEND_ENTRIES:
      return emit_entries(message);
    case RAFT_APPEND_ENTRIES_RESULT:
      return send(to, {Term(message.append_entries_result.term), answer_of(message)});
    case RAFT_INSTALL_SNAPSHOT:
      return send(to, {hard_.term, OfferSnapshot{log_.base()}});
    case RAFT_TIMEOUT_NOW: {
      const raft_timeout_now& request = message.timeout_now;
      return send(to, {Term(request.term),
                       TimeoutNow{position(request.last_log_index, request.last_log_term)}});
    }
  }
}

Appended Group::answer_of(const raft_message& message) const {
  const raft_append_entries_result& result = message.append_entries_result;
  Appended answer{LogIndex(result.rejected), LogIndex(result.last_log_index)};
  if (answer.rejected != LogIndex()) answer.rewinds = heard_rewinds_;
  if (answer.rejected <= commit_ || answer.rejected > log_.last()) return answer;
  // The library would go back one entry for each round trip. This skips the term in dispute.
  const Term disputed = log_.at(answer.rejected).term;
  while (answer.last > commit_ && log_.at(answer.last).term == disputed)
    answer.last = answer.last - 1;
  return answer;
}

void Group::emit_entries(const raft_message& message) {
  const raft_append_entries& request = message.append_entries;
  LogPosition previous{LogIndex(request.prev_log_index), Term(request.prev_log_term)};
  const NodeId to(message.server_id);
  // Until the logs are known to meet, each heartbeat would carry entries that are rejected again.
  // On a slow link the next guess would then wait ever longer behind them.
  const bool guessing = rejecting_.contains(to) && !replicated(to, previous.index);
  const LogIndex last = previous.index + (guessing || full_.contains(to) ? 0 : request.n_entries);
  // The library repeats entries with each heartbeat to a follower that is slow to sync them. If
  // they were lost instead, the follower rejects this heartbeat.
  LogIndex& on_the_way = sent_[to];
  if (const LogIndex skip_to = std::min(on_the_way, last); skip_to > previous.index) {
    previous = log_.position(skip_to);
  }
  for (std::size_t chunk = 0; chunk < settings_.caps.chunks_at_once; ++chunk) {
    AppendEntries append{previous, LogIndex(request.leader_commit),
                         log_.slice(previous.index + 1, last, settings_.chunk_bytes),
                         quiescence_declared_.has_value(), rewinds_[to]};
    const LogIndex sent = previous.index + append.entries.size();
    WEIR_ASSERT(sent <= last && sent <= log_.last());
    if (!append.entries.empty()) on_the_way = sent;
    send(to, {Term(request.term), std::move(append)});
    if (sent == last) return;
    previous = log_.position(sent);
  }
  tracer_.probe(Probe::cap_delayed_work);
}

void Group::send(NodeId to, Message&& message) {
  if (muted_) return;
  if (!hard_write_) return host_.send(to, std::move(message));
  // No message may reveal a term or a vote that a crash could still undo.
  tracer_.probe(Probe::message_held_for_vote);
  if (held_.size() >= settings_.caps.held_messages)
    return tracer_.probe(Probe::held_message_dropped);
  held_.push_back({*hard_write_, to, std::move(message)});
}

}  // namespace weir::consensus
