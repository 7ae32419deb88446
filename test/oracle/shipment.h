// test/oracle/shipment.h: a random collective as parcels that a generator must sum and deliver.
#pragma once

#include <array>
#include <optional>
#include <vector>

#include "test/oracle/call.h"
#include "test/oracle/dice.h"

namespace planverify::oracle {

/// The first chunk of a range that holds a parcel's data.
struct Holding : Element {
  bool packets = false;

  bool operator==(const Holding&) const = default;
};

/// Consecutive chunks that travel together. Two ranges of a shipment are equal or disjoint.
struct Parcel {
  int chunks = 1;
  int column = 0;                ///< Where it lies within a row of any buffer.
  std::vector<Holding> parts;    ///< The terms still to be summed; empty once the total exists.
  std::vector<Holding> copies;   ///< Of the total.
  std::vector<Holding> missing;  ///< The outputs that lack the total, at most one for each rank.
  bool travelsAsPackets = false;

  [[nodiscard]] std::optional<Holding> copyOn(int rank) const;
};

enum class Placement { InPlace, OutOfPlace, Both };

/// Every buffer is made of rows of one length, so that chunks of uneven sizes still line up.
class Shipment {
 public:
  Shipment(Dice& dice, Collective collective, Placement placement, int widestParcel);

  /// A plan for both placements gets the in-place call, whose conflicts include the other's.
  [[nodiscard]] const Call& call() const { return call_; }
  [[nodiscard]] int rowChunks() const { return rowChunks_; }
  [[nodiscard]] int scratchChunks() const { return scratchChunks_; }
  /// The chunks of the input or output, or 0 if the plan reaches it only through its alias.
  [[nodiscard]] int namedChunks(Buffer buffer) const;
  /// Equal for two holdings exactly if they are the same memory.
  [[nodiscard]] std::array<int, 3> addressOf(const Holding& holding) const;

  std::vector<Parcel>& parcels() { return parcels_; }
  /// Null when all are delivered.
  Parcel* pickUndelivered();

  /// The rank's output, if it lacks the total and no other parcel still lies there.
  [[nodiscard]] std::optional<Holding> freeOutputOn(const Parcel& parcel, int rank) const;
  /// Scratch that is unused on every rank.
  Holding freshScratchOn(const Parcel& parcel, int rank, bool packets);
  /// Plain scratch, perhaps used before.
  Holding scratchOn(const Parcel& parcel, int rank);
  /// Mostly the free output, otherwise scratch.
  Holding placeTotalOn(const Parcel& parcel, int rank);
  /// Where a sum that consumed `first` goes. The parts it consumed must have left the parcel.
  Holding placeSumOver(const Parcel& parcel, const Holding& first);
  [[nodiscard]] bool mayOverwrite(const Holding& holding) const;

  /// Records a new sum: one more part, or the total if no parts are left.
  void addSum(Parcel& parcel, const Holding& holding);
  void addCopy(Parcel& parcel, const Holding& holding);
  /// Offers a consumed part's space for reuse.
  void recycle(const Holding& holding);

 private:
  void addParcels(int column, int chunks, int variant);
  [[nodiscard]] Holding named(const Element& element) const;

  Dice& dice_;
  Placement placement_;
  Call call_;
  std::optional<Buffer> onlyName_;
  int rowChunks_ = 0;
  int scratchRows_ = 0;
  int scratchChunks_ = 0;
  std::vector<Parcel> parcels_;
  std::vector<Holding> spare_;
};

}  // namespace planverify::oracle
