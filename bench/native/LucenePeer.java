// In Lucene's own package, because its slice writer and reader are private to it.
package org.apache.lucene.index;

import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.zip.CRC32;
import org.apache.lucene.analysis.standard.StandardAnalyzer;
import org.apache.lucene.document.Document;
import org.apache.lucene.document.Field;
import org.apache.lucene.document.FieldType;
import org.apache.lucene.document.TextField;
import org.apache.lucene.store.ByteBuffersDirectory;
import org.apache.lucene.util.ByteBlockPool;
import org.apache.lucene.util.BytesRef;
import org.apache.lucene.util.BytesRefHash;

/** Runs one benchmark, after runs that warm the JIT, and prints its figures as JSON. */
public final class LucenePeer {
  private static final int WARM_UPS = 3;

  interface Run {
    void run() throws IOException;
  }

  /**
   * Streams by id. A stream's start and end lie side by side, so that they share a cache line, and
   * each loop has its writer or reader in a local, so that the JIT can keep it in registers.
   */
  static final class Streams {
    final ByteBlockPool pool = new ByteBlockPool(new ByteBlockPool.DirectAllocator());
    final int[] bounds; // -1 until the stream is begun

    Streams(int count) {
      bounds = new int[2 * count];
      Arrays.fill(bounds, -1);
    }

    long bytesHeld() {
      return pool.byteOffset + ByteBlockPool.BYTE_BLOCK_SIZE + 4L * bounds.length;
    }

    static int endOf(ByteBlockPool pool, int[] bounds, int start) {
      if (bounds[start] < 0) {
        int offset = pool.newSlice(ByteBlockPool.FIRST_LEVEL_SIZE);
        bounds[start] = bounds[start + 1] = pool.byteOffset + offset;
      }
      return bounds[start + 1];
    }

    static void writeVInts(ByteBlockPool pool, int[] bounds, int[] ids, int[] values)
        throws IOException {
      ByteSliceWriter writer = new ByteSliceWriter(pool);
      for (int i = 0; i < ids.length; i++) {
        int start = 2 * ids[i];
        writer.init(endOf(pool, bounds, start));
        writer.writeVInt(values[i]);
        bounds[start + 1] = writer.getAddress();
      }
    }

    static void writeRecords(
        ByteBlockPool pool, int[] bounds, int[] ids, int[] lengths, byte[] data) {
      ByteSliceWriter writer = new ByteSliceWriter(pool);
      for (int i = 0, offset = 0; i < ids.length; offset += lengths[i++]) {
        int start = 2 * ids[i];
        writer.init(endOf(pool, bounds, start));
        writer.writeBytes(data, offset, lengths[i]);
        bounds[start + 1] = writer.getAddress();
      }
    }

    static void readVInts(ByteBlockPool pool, int[] bounds, int[] out) throws IOException {
      ByteSliceReader reader = new ByteSliceReader();
      for (int start = 0, count = 0; start < bounds.length; start += 2) {
        if (bounds[start] < 0) continue;
        reader.init(pool, bounds[start], bounds[start + 1]);
        while (!reader.eof()) out[count++] = reader.readVInt();
      }
    }

    static void readBytes(ByteBlockPool pool, int[] bounds, byte[] out) throws IOException {
      ByteSliceReader reader = new ByteSliceReader();
      var sink = new org.apache.lucene.store.ByteArrayDataOutput(out);
      for (int start = 0; start < bounds.length; start += 2) {
        if (bounds[start] < 0) continue;
        reader.init(pool, bounds[start], bounds[start + 1]);
        reader.writeTo(sink);
      }
    }
  }

  private static int repeats;
  private static Streams streams;
  private static BytesRefHash hash;
  private static IndexWriter index;

  private static List<Double> time(Run setUp, Run timed, long per) throws IOException {
    List<Double> samples = new ArrayList<>();
    for (int i = -WARM_UPS; i < repeats; i++) {
      setUp.run();
      System.gc();
      long start = System.nanoTime();
      timed.run();
      if (i >= 0) samples.add((double) (System.nanoTime() - start) / per);
    }
    return samples;
  }

  private static int[] readInts(Path file) throws IOException {
    var items = ByteBuffer.wrap(Files.readAllBytes(file)).order(ByteOrder.LITTLE_ENDIAN);
    int[] ints = new int[items.remaining() / 4];
    items.asIntBuffer().get(ints);
    return ints;
  }

  private static long checksum(byte[] bytes) {
    CRC32 crc = new CRC32();
    crc.update(bytes);
    return crc.getValue();
  }

  private static long checksum(int[] ints) {
    ByteBuffer bytes = ByteBuffer.allocate(4 * ints.length).order(ByteOrder.LITTLE_ENDIAN);
    bytes.asIntBuffer().put(ints);
    return checksum(bytes.array());
  }

  private static String streams(Path folder) throws IOException {
    int[] ids = readInts(folder.resolve("ids"));
    int[] values = readInts(folder.resolve("values"));
    byte[] data = Files.readAllBytes(folder.resolve("data"));
    int count = Arrays.stream(ids).max().getAsInt() + 1;
    int[] valuesOut = new int[ids.length];
    byte[] dataOut = new byte[data.length];
    boolean records = data.length > 0;
    Run write =
        () -> {
          streams = new Streams(count);
          if (records) Streams.writeRecords(streams.pool, streams.bounds, ids, values, data);
          else Streams.writeVInts(streams.pool, streams.bounds, ids, values);
        };
    Run read =
        () -> {
          if (records) Streams.readBytes(streams.pool, streams.bounds, dataOut);
          else Streams.readVInts(streams.pool, streams.bounds, valuesOut);
        };
    return String.format(
        "{\"write\": %s, \"read\": %s, \"held\": %s, \"checksum\": %s}",
        time(() -> streams = null, write, ids.length),
        time(() -> {}, read, ids.length),
        streams.bytesHeld(),
        records ? checksum(dataOut) : checksum(valuesOut));
  }

  private static String terms(Path folder) throws IOException {
    int[] offsets = readInts(folder.resolve("offsets"));
    BytesRef term = new BytesRef(Files.readAllBytes(folder.resolve("data")));
    int[] ids = new int[offsets.length - 1];
    Run add =
        () -> {
          for (int i = 0; i < ids.length; i++) {
            term.offset = offsets[i];
            term.length = offsets[i + 1] - offsets[i];
            int id = hash.add(term);
            ids[i] = id < 0 ? -id - 1 : id;
          }
        };
    return String.format(
        "{\"add\": %s, \"checksum\": %s}",
        time(() -> hash = new BytesRefHash(), add, ids.length), checksum(ids));
  }

  private static String index(Path file) throws IOException {
    String[] paragraphs = Files.readString(file).split("\0");
    FieldType type = new FieldType(TextField.TYPE_NOT_STORED);
    type.setOmitNorms(true);
    Field field = new Field("text", "", type);
    Document document = new Document();
    document.add(field);
    Run open =
        () -> {
          if (index != null) index.rollback();
          var config = new IndexWriterConfig(new StandardAnalyzer()).setRAMBufferSizeMB(1024);
          index = new IndexWriter(new ByteBuffersDirectory(), config);
        };
    Run add =
        () -> {
          for (String paragraph : paragraphs) {
            field.setStringValue(paragraph);
            index.addDocument(document);
          }
        };
    return String.format(
        "{\"add\": %s, \"held\": %s, \"unflushed\": %s}",
        time(open, add, 1_000_000), index.ramBytesUsed(), index.numRamDocs());
  }

  public static void main(String[] args) throws IOException {
    Path input = Path.of(args[1]);
    repeats = Integer.parseInt(args[2]);
    System.out.println(
        args[0].equals("streams")
            ? streams(input)
            : args[0].equals("terms") ? terms(input) : index(input));
  }
}
