#include "core/partition/transfer/donor.h"

#include <algorithm>
#include <utility>

namespace weir::partition {

void Donor::ask(Address asker, const Question& question) {
  const Recipient peer = lifetime_.guard([this, asker, token = question.token](Gift gift) {
    answer(asker, {token, std::move(gift)});
  });
  std::visit(Overloaded{[&](const AskEntries& ask) { give(asker, question.token, ask); },
                        [&](const auto& ask) { give(ask, peer); }},
             question.body);
}

void Donor::answer(Address asker, Donation donation) {
  context_.transport.send(asker.node, {group_, asker.group, std::move(donation)});
}

void Donor::give(const AskImage& ask, const Recipient& recipient) {
  // Nothing repairs a dropped file, so no new copy begins with one.
  const auto recent = [&] {
    return pinned_->index >= std::max(ask.index, source_.log().base().index) &&
           std::ranges::none_of(pinned_->files,
                                [this](const auto& file) { return files_.gone(file.first); });
  };
  const bool pinned_fits = pinned_ && (ask.offset == 0 ? recent() : pinned_->index == ask.index);
  if (!pinned_fits) {
    if (ask.offset != 0 || source_.applied() < ask.index) return recipient(Absent{});
    storage::Image image = source_.image();
    pinned_ = Pinned{source_.applied(), encode(image), std::move(image.files), {}};
  }
  pinned_->used = context_.now();
  const Bytes& encoded = pinned_->encoded;
  recipient(ImagePart{pinned_->index, source_.term(), encoded.size(),
                      encoded.slice(std::min(ask.offset, encoded.size()), context_.chunk_bytes)});
}

void Donor::give(const AskFile& ask, const Recipient& recipient) {
  if (ask.offset >= ask.end || ask.end > files_.readable(ask.file)) return recipient(Absent{});
  if (pinned_ && pinned_->files.contains(ask.file)) pinned_->used = context_.now();
  context_.volume.read(
      files_.name(ask.file), ask.offset, std::min(ask.end - ask.offset, context_.chunk_bytes),
      [recipient, suspects = files_.suspects(), file = ask.file](Result<Bytes> bytes) {
        if (!bytes || bytes->empty()) suspects->insert(file);
        bytes ? recipient(FilePart{std::move(*bytes)}) : recipient(Absent{});
      });
}

void Donor::give(Address asker, Token token, const AskEntries& ask) {
  const bool wait = ask.wait && ask.first > source_.applied() && source_.leader() == context_.self;
  pullers_[asker] = {ask.first, context_.now(), wait ? std::optional(token) : std::nullopt};
  if (!wait) give_entries(asker, token, ask.first);
}

void Donor::give_entries(Address asker, Token token, LogIndex first) {
  const consensus::Log& log = source_.log();
  EntriesPart part{log.base().index, source_.applied(), source_.leader(), {}};
  // A learner syncs once for each pull, so a pull must hold more than the source commits meanwhile.
  constexpr std::size_t kChunksInAPull = 16;
  if (first > part.base) {
    part.entries = log.slice(first, part.applied, kChunksInAPull * context_.chunk_bytes);
  }
  answer(asker, {token, std::move(part)});
}

void Donor::answer_waiting() {
  backups_.expire();
  if (!pinned_ && pullers_.empty()) return;
  const MonotonicTime now = context_.now();
  for (auto& [asker, puller] : pullers_) {
    if (puller.waiting && (puller.first <= source_.applied() || source_.leader() != context_.self ||
                           now - puller.asked > context_.link_timeout / 4)) {
      give_entries(asker, *std::exchange(puller.waiting, std::nullopt), puller.first);
    }
  }
  std::erase_if(pullers_,
                [&](const auto& each) { return now - each.second.asked > context_.link_timeout; });
  if (pinned_ && now - pinned_->used > context_.link_timeout) pinned_.reset();
}

storage::Manifest Donor::pinned_files() const {
  storage::Manifest files = pinned_ ? pinned_->files : storage::Manifest();
  backups_.add_pinned_files(files);
  return files;
}

std::optional<LogIndex> Donor::wanted_after() const {
  std::optional<LogIndex> oldest;
  const auto want = [&](LogIndex index) {
    if (index >= source_.log().base().index) oldest = std::min(oldest.value_or(index), index);
  };
  if (pinned_) want(pinned_->index);
  for (const auto& [asker, puller] : pullers_) want(puller.first - 1);
  return oldest;
}

}  // namespace weir::partition
