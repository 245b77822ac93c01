// In Lucene's own package, because its slice writer and reader are private to it.
package org.apache.lucene.index;

import java.io.BufferedReader;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.InputStreamReader;
import java.util.ArrayList;
import java.util.Base64;
import java.util.List;
import org.apache.lucene.store.OutputStreamDataOutput;
import org.apache.lucene.util.ByteBlockPool;
import org.apache.lucene.util.BytesRef;
import org.apache.lucene.util.BytesRefHash;

/** Does what each line of its input says to a real Lucene pool, and answers with one line. */
public final class LuceneOracle {
  private final ByteBlockPool pool = new ByteBlockPool(new ByteBlockPool.DirectAllocator());
  private final ByteSliceWriter writer = new ByteSliceWriter(pool);
  private final BytesRefHash terms = new BytesRefHash(pool);
  private final List<int[]> streams = new ArrayList<>(); // a start and an end each

  private LuceneOracle() {
    pool.nextBuffer();
  }

  private int position() {
    return pool.byteOffset + pool.byteUpto;
  }

  private static BytesRef decode(String text) {
    return new BytesRef(Base64.getDecoder().decode(text));
  }

  private int write(String kind, int[] stream, String argument) throws IOException {
    writer.init(stream[1]);
    switch (kind) {
      case "write_byte" -> writer.writeByte((byte) Integer.parseInt(argument));
      case "write_vint" -> writer.writeVLong(Long.parseLong(argument));
      case "write_zint" -> writer.writeZLong(Long.parseLong(argument));
      default -> writer.writeBytes(decode(argument).bytes, decode(argument).length);
    }
    return stream[1] = writer.getAddress();
  }

  private Object answer(String command, int stream, String argument) throws IOException {
    switch (command) {
      case "new_slice":
        int offset = pool.newSlice(Integer.parseInt(argument));
        streams.add(new int[] {pool.byteOffset + offset, pool.byteOffset + offset});
        return pool.byteOffset + offset;
      case "append":
        int start = position();
        pool.append(decode(argument));
        return start;
      case "append_term":
        return terms.byteStart(terms.add(decode(argument)));
      case "next_buffer":
        pool.nextBuffer();
        return position();
      case "read":
        ByteSliceReader reader = new ByteSliceReader();
        ByteArrayOutputStream read = new ByteArrayOutputStream();
        reader.init(pool, streams.get(stream)[0], streams.get(stream)[1]);
        reader.writeTo(new OutputStreamDataOutput(read));
        return Base64.getEncoder().encodeToString(read.toByteArray());
      case "dump":
        byte[] all = new byte[position()];
        for (int address = 0; address < all.length; address++) all[address] = pool.readByte(address);
        return Base64.getEncoder().encodeToString(all);
      default:
        return write(command, streams.get(stream), argument);
    }
  }

  public static void main(String[] args) throws IOException {
    BufferedReader input = new BufferedReader(new InputStreamReader(System.in));
    LuceneOracle oracle = new LuceneOracle();
    for (String line; (line = input.readLine()) != null; ) {
      String[] words = line.split(" ", -1);
      System.out.println(oracle.answer(words[0], Integer.parseInt(words[1]), words[2]));
      if (words[0].equals("dump")) oracle = new LuceneOracle();
    }
  }
}
