// The rules by which users and nodes are let in, where no process is needed to see them.

#include <gtest/gtest.h>

#include "core/machines/catalog/changes.h"
#include "core/node/cluster/trust.h"
#include "core/partition/effects.h"

namespace weir::test {
namespace {

TEST(StoredHash, OfVersion01Verifies) {
  // The salt "s", and the hash of the password "secret" of the user "app", as Python's hashlib has
  // it.
  using namespace std::string_literals;
  const Bytes stored("\x23\0\0\0\x01s\x20"s +
                     "\x28\x3f\x09\x15\x1c\x44\x19\xd9\x49\xb7\xdb\x75\x31\x8c\x0e\x7d"
                     "\xd8\xdf\xd5\xf5\xc4\x6e\x2c\x99\x00\xfe\x1e\x91\xad\x53\xd2\xc4"s);
  const Verifier verifier = decode<Verifier>(stored).value();
  EXPECT_TRUE(verifies(verifier, stretch_password("secret", verifier.stretching_for("app"))));
}

TEST(LastUser, IsRemovedOnlyByAnEntryOfVersion01) {
  catalog::Catalog catalog = catalog::found({{NodeId(1), Incarnation(1)}});
  ASSERT_TRUE(
      change(catalog, wire::AddUser{{.name = "root", .grants = {{Right::admin, "*"}}}, {}}));
  EXPECT_FALSE(change(catalog, wire::RemoveUser{"root", /*spares_last=*/true}));
  EXPECT_TRUE(change(catalog, wire::RemoveUser{"root"}));
}

TEST(EffectOwners, ARepeatOfWhatWasSentBeforeThereWereUsersIsStillOne) {
  table::Memory memory;
  table::Table table({}, memory, nullptr, PartitionId(2), {});
  partition::Sequences sequences({}, table, trace::Tracer());
  partition::Effects effects(sequences, trace::Tracer());
  const wire::Receipt receipt{Sequence(1), Epoch(1), "done"};
  effects.record({.consumer = 7, .index = Offset(1)}, receipt);
  EXPECT_TRUE(effects.consult({.consumer = 7, .index = Offset(1), .owner = 11}));

  // A user can neither move that sender on, nor read another user's receipts by naming their owner.
  EXPECT_FALSE(effects.consult({.consumer = 7, .generation = 9, .index = Offset(1), .owner = 13}));
  EXPECT_TRUE(effects.consult({.consumer = 7, .index = Offset(1), .owner = 11}));
  effects.record({.consumer = 7, .index = Offset(2), .owner = 11}, receipt);
  EXPECT_FALSE(effects.consult({.consumer = 11, .index = Offset(2), .owner = 13}));
}

class Trust : public testing::Test {
 protected:
  [[nodiscard]] bool admits(std::uint64_t node, const char* key, std::optional<std::uint64_t> era,
                            bool lost = false) const {
    return list.admits({.claim = {NodeId(node), key}, .era = era}, lost);
  }

  node::TrustList list{.cluster = ClusterId(1),
                       .version = CatalogVersion(1),
                       .has_users = true,
                       .keyring = {{{NodeId(1), "one"}}, {"first"}}};
};

TEST_F(Trust, ARecordedKeyAdmitsItsOwnNodeOnly) {
  EXPECT_TRUE(admits(1, "one", {}));
  EXPECT_FALSE(admits(1, "other", {}));
  EXPECT_FALSE(admits(2, "one", {}));
}

TEST_F(Trust, TheSecretOfItsEraConvincesOnlyANodeThatIsLost) {
  list.keyring.secrets.emplace_back("second");
  EXPECT_TRUE(admits(4, "four", 2, /*lost=*/true));
  EXPECT_FALSE(admits(4, "four", 2));
  EXPECT_FALSE(admits(4, "four", 1, /*lost=*/true));
  EXPECT_FALSE(admits(4, "four", {}, /*lost=*/true));
}

TEST_F(Trust, IncarnationsServeOnlyUntilAKeyIsRecordedOrANodeIsRemoved) {
  EXPECT_TRUE(admits(2, "two", 0));
  EXPECT_FALSE(admits(1, "other", 0));
  list.keyring.secrets.emplace_back("second");
  EXPECT_FALSE(admits(2, "two", 0));
}

TEST_F(Trust, NothingAdmitsARemovedNode) {
  list.removed = {NodeId(1)};
  EXPECT_FALSE(list.admits({{NodeId(1), "one"}, /*certified=*/true, 1}, /*lost=*/true));
  list.has_users = false;
  EXPECT_FALSE(admits(1, "one", {}));
}

TEST(Keyring, ALateDecreeDoesNotUndoAnAdmission) {
  catalog::Catalog catalog = catalog::found({{NodeId(1), Incarnation(1)}});
  const std::string admitted(kSecretBytes, 'a');
  ASSERT_TRUE(change(catalog, wire::AdmitNode{NodeId(1), admitted}));
  EXPECT_FALSE(rekey(catalog, {{{NodeId(1), "", "older"}}, ""}));
  EXPECT_EQ(catalog.keyring.keys.at(NodeId(1)), admitted);
}

}  // namespace
}  // namespace weir::test
