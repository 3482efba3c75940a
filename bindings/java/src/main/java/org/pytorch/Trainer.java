package org.pytorch;

import java.io.Closeable;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import org.penlight.TrainerOptions;
import org.penlight.WeightInfo;
import org.penlight.internal.Training;
import org.penlight.internal.Training.Pass;

/**
 * Trains a module's weights, which the module's own calls then use. It keeps the model in memory
 * until it is closed too.
 *
 * <p>A {@code layer} is one of PyTorch's names, such as "fc.weight", or the start of some up to a
 * dot; "" is the whole model. A {@code target} may be null if the loss needs none.
 */
public final class Trainer implements Closeable {
  private final Training training;

  public Trainer(Module module, TrainerOptions options) {
    training = new Training(module.model, options);
  }

  /** What the file keeps from being trained as in PyTorch, such as a mode that is baked in. */
  public List<String> warnings() {
    return training.warnings();
  }

  public long updates() {
    return (Long) training.status("updates");
  }

  public double learningRate() {
    return (Double) training.status("learning_rate");
  }

  public void setLearningRate(double rate) {
    training.setLearningRate(rate);
  }

  public Map<String, WeightInfo> weights() {
    return training.weights();
  }

  /** A copy. */
  public Tensor weight(String name) {
    return wrap(training.weight(name));
  }

  public void setWeight(String name, Tensor value) {
    training.setWeight(name, unwrap(value));
  }

  public void setTrainable(String layer, boolean isTrainable) {
    training.setTrainable(layer, isTrainable);
  }

  /** PyTorch's train and eval modes, for dropout and running statistics. */
  public void setTraining(String layer, boolean isTraining) {
    training.setTraining(layer, isTraining);
  }

  /** {@link #backward} and {@link #update} in one, which is faster. Returns the loss. */
  public double step(Tensor target, IValue... inputs) {
    return (Double) run(Pass.STEP, target, inputs);
  }

  /** Adds the gradients of one batch to those of earlier ones, and returns the loss. */
  public double backward(Tensor target, IValue... inputs) {
    return (Double) run(Pass.BACKWARD, target, inputs);
  }

  /** The loss alone. */
  public double evaluate(Tensor target, IValue... inputs) {
    return (Double) run(Pass.EVALUATE, target, inputs);
  }

  /** The gradient of the loss for each floating-point tensor in the inputs, depth first. */
  public List<Tensor> inputGradients(Tensor target, IValue... inputs) {
    List<Tensor> gradients = new ArrayList<>();
    for (Object gradient : (List<?>) run(Pass.INPUT_GRADIENTS, target, inputs)) {
      gradients.add(wrap(gradient));
    }
    return gradients;
  }

  /** A copy of what {@link #backward} has added up, or null. */
  public Tensor gradient(String name) {
    return wrap(training.gradient(name));
  }

  /** Moves the weights by their gradients, and clears those. */
  public void update() {
    training.update();
  }

  public void clearGradients() {
    training.clearGradients();
  }

  /** The state_dict, as a safetensors file. */
  public void saveWeights(String path) {
    training.saveWeights(path);
  }

  public void loadWeights(String path) {
    training.loadWeights(path);
  }

  /** Also the optimiser's state, the learning rate, the random numbers and the notes, or null. */
  public void saveCheckpoint(String path, Map<String, String> notes) {
    training.saveCheckpoint(path, notes);
  }

  /** Returns the notes. */
  public Map<String, String> loadCheckpoint(String path) {
    return training.loadCheckpoint(path);
  }

  @Override
  public void close() {
    training.close();
  }

  private Object run(Pass pass, Tensor target, IValue[] inputs) {
    return training.run(pass, Module.unwrap(inputs), unwrap(target));
  }

  private static Object unwrap(Tensor tensor) {
    return tensor == null ? null : IValue.unwrap(IValue.from(tensor));
  }

  private static Tensor wrap(Object elements) {
    return elements == null ? null : IValue.wrap(elements, DeclaredType.parse("Tensor")).toTensor();
  }
}
