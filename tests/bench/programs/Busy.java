import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;

/** Collections, strings, streams and garbage, for about three seconds. */
public class Busy {
    static int round(int seed) {
        Map<String, List<Integer>> groups = new HashMap<>();
        for (int i = 0; i < 20000; i++)
            groups.computeIfAbsent("key" + (i * 31 + seed) % 997, key -> new ArrayList<>()).add(i);
        return groups.values().stream().mapToInt(list -> list.stream().sorted().mapToInt(i -> i).sum()).sum();
    }

    public static void main(String[] arguments) {
        int total = 0;
        for (int seed = 0; seed < 2000; seed++)
            total += round(seed);
        System.out.println(total);
    }
}
