package org.penlight.internal;

import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import org.penlight.TrainerOptions;
import org.penlight.WeightInfo;

/** A trainer of the C interface. It takes and gives what {@link Values} describes. */
public final class Training {
  /** In the order of the C interface's. */
  public enum Pass {
    STEP,
    BACKWARD,
    EVALUATE,
    INPUT_GRADIENTS
  }

  private long handle;

  public Training(Model model, TrainerOptions options) {
    if (options == null || options.loss == null || options.optimizer == null) {
      throw new IllegalArgumentException(
          "the options, their loss and their optimizer must not be null");
    }
    Map<String, Object> fields = new LinkedHashMap<>();
    fields.put("method", options.method);
    fields.put("loss", options.loss.name().toLowerCase(Locale.ROOT));
    fields.put("optimizer", options.optimizer.name().toLowerCase(Locale.ROOT));
    fields.put("label_smoothing", options.labelSmoothing);
    fields.put("learning_rate", options.learningRate);
    fields.put("weight_decay", options.weightDecay);
    fields.put("momentum", options.momentum);
    fields.put("nesterov", options.nesterov);
    fields.put("beta1", options.beta1);
    fields.put("beta2", options.beta2);
    fields.put("epsilon", options.epsilon);
    fields.put("max_gradient_value", options.maxGradientValue);
    fields.put("max_gradient_norm", options.maxGradientNorm);
    long module = model.acquire();
    try (Values values = new Values()) {
      handle = Native.newTrainer(module, values.add(fields));
    } finally {
      model.release();
    }
  }

  public synchronized Object status(String key) {
    try (Values values = new Values()) {
      return ((Map<?, ?>) Values.read(values.own(Native.trainerStatus(open())))).get(key);
    }
  }

  public List<String> warnings() {
    List<String> warnings = new ArrayList<>();
    for (Object text : (List<?>) status("warnings")) {
      warnings.add(Values.decode((byte[]) text));
    }
    return warnings;
  }

  public synchronized Map<String, WeightInfo> weights() {
    try (Values values = new Values()) {
      Map<String, WeightInfo> weights = new LinkedHashMap<>();
      for (Object fields : (List<?>) Values.read(values.own(Native.weights(open())))) {
        weights.put(Description.text((Map<?, ?>) fields, "name"), info((Map<?, ?>) fields));
      }
      return weights;
    }
  }

  public synchronized Object weight(String name) {
    try (Values values = new Values()) {
      return Values.read(values.own(Native.weight(open(), Model.name(name, "name"))));
    }
  }

  public synchronized Object gradient(String name) {
    try (Values values = new Values()) {
      return Values.read(values.own(Native.gradient(open(), Model.name(name, "name"))));
    }
  }

  public synchronized void setWeight(String name, Object value) {
    try (Values values = new Values()) {
      Native.setWeight(open(), Model.name(name, "name"), values.add(value));
    }
  }

  public synchronized void setTrainable(String layer, boolean isOn) {
    Native.setTrainable(open(), Model.name(layer, "layer"), isOn);
  }

  public synchronized void setTraining(String layer, boolean isOn) {
    Native.setTraining(open(), Model.name(layer, "layer"), isOn);
  }

  public synchronized void setLearningRate(double rate) {
    Native.setLearningRate(open(), rate);
  }

  public synchronized Object run(Pass pass, List<Object> arguments, Object target) {
    try (Values values = new Values()) {
      return Values.read(
          values.own(
              Native.runBatch(
                  open(), pass.ordinal(), values.addAll(arguments), values.add(target))));
    }
  }

  public synchronized void update() {
    Native.update(open());
  }

  public synchronized void clearGradients() {
    Native.clearGradients(open());
  }

  public synchronized void saveWeights(String path) {
    Native.saveWeights(open(), Model.name(path, "path"));
  }

  public synchronized void loadWeights(String path) {
    Native.loadWeights(open(), Model.name(path, "path"));
  }

  public synchronized void saveCheckpoint(String path, Map<String, String> notes) {
    try (Values values = new Values()) {
      Native.saveCheckpoint(
          open(), Model.name(path, "path"), notes == null ? 0 : values.add(notes));
    }
  }

  public synchronized Map<String, String> loadCheckpoint(String path) {
    try (Values values = new Values()) {
      Map<?, ?> saved =
          (Map<?, ?>)
              Values.read(values.own(Native.loadCheckpoint(open(), Model.name(path, "path"))));
      Map<String, String> notes = new LinkedHashMap<>();
      for (Object key : saved.keySet()) {
        notes.put((String) key, Description.text(saved, (String) key));
      }
      return notes;
    }
  }

  public synchronized void close() {
    if (handle != 0) {
      Native.freeTrainer(handle);
      handle = 0;
    }
  }

  // Cleaner needs API level 33.
  @Override
  @SuppressWarnings({"deprecation", "removal"})
  protected void finalize() {
    close();
  }

  private long open() {
    if (handle == 0) {
      throw new IllegalStateException("the trainer is closed");
    }
    return handle;
  }

  private static WeightInfo info(final Map<?, ?> fields) {
    return new WeightInfo() {
      @Override
      public long[] shape() {
        List<?> sizes = (List<?>) fields.get("shape");
        long[] shape = new long[sizes.size()];
        for (int i = 0; i < shape.length; i++) {
          shape[i] = (Long) sizes.get(i);
        }
        return shape;
      }

      @Override
      public boolean isParameter() {
        return (Boolean) fields.get("is_parameter");
      }

      @Override
      public boolean isTrainable() {
        return (Boolean) fields.get("is_trainable");
      }
    };
  }
}
