from adanet_keras.cli.main import run

run()
