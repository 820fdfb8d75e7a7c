"""Write ftgan/weights/animals.safetensors, from the weights that timm publishes for MobileNetV3-Small.

python -m scripts.train.bundle_animal_classifier
"""

from alignment.animals import AnimalArchitecture, AnimalClassifier
from ftgan.models.storage.imagenet import load_imagenet
from ftgan.models.storage.weights import bundled_path, save_model

CREDIT = "timm's mobilenetv3_small_100.lamb_in1k, by Ross Wightman (Apache 2.0), trained on ImageNet-1k."

if __name__ == "__main__":
    classifier = AnimalClassifier(AnimalArchitecture())
    load_imagenet(classifier.mobilenet)
    save_model(bundled_path(AnimalClassifier), classifier, (), CREDIT)
