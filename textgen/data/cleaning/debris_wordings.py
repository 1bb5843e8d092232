"""The wordings that sites and apps insert among their users' text.

A wording is literal, apart from its placeholders, which `debris.PATTERN_BY_PLACEHOLDER` defines.
A whole message matches in any letter case, with or without a final full stop.
"""

from enum import Enum, auto


class Scope(Enum):
    """Where a wording is debris."""

    MESSAGE = auto()  # as a whole message or table field
    MESSAGE_END = auto()  # at the end of a chat message
    SYSTEM_LINE = auto()  # as a whole line of a chat log that has no sender
    BANNER = auto()  # anywhere in such a line before the first message, which is then a notice
    LYRICS_PAGE = auto()  # anywhere in a text. It identifies the text as a page of a lyrics site.
    LYRICS_PAGE_EXTRA = auto()  # anywhere in a text that is identified as such a page


# Each row has a scope and the wordings of one kind of debris, separated by "|".
WORDINGS: list[tuple[Scope, str]] = [
    # Forums
    (Scope.MESSAGE, "[deleted]|[removed]|[deleted by user]|[ Removed by Reddit ]|[unavailable]"),
    (Scope.MESSAGE, "[ Removed by moderator ]|[dead]|[flagged]|[gelöscht]|[entfernt]"),
    (Scope.MESSAGE, "[eliminado]|[supprimé]|[excluído]|[removido]|[eliminato]|[rimosso]"),
    # Deleted messages
    (
        Scope.MESSAGE,
        "This message was deleted|You deleted this message|This message has been deleted"
        "|Waiting for this message|This message was unsent|{name} unsent a message"
        "|Se eliminó este mensaje|Eliminaste este mensaje|Este mensaje fue eliminado"
        "|Diese Nachricht wurde gelöscht|Du hast diese Nachricht gelöscht"
        "|Ce message a été supprimé|Vous avez supprimé ce message"
        "|Mensagem apagada|Esta mensagem foi apagada|Essa mensagem foi apagada"
        "|Você apagou esta mensagem|Você apagou essa mensagem|Apagou esta mensagem"
        "|Questo messaggio è stato eliminato|Hai eliminato questo messaggio"
        "|Dit bericht is verwijderd|Je hebt dit bericht verwijderd|U hebt dit bericht verwijderd"
        "|Данное сообщение удалено|Это сообщение удалено|Вы удалили данное сообщение"
        "|Bu mesaj silindi|Bu mesajı sildiniz|Pesan ini dihapus|Pesan ini telah dihapus"
        "|Anda menghapus pesan ini|Ta wiadomość została usunięta|تم حذف هذه الرسالة"
        "|لقد حذفت هذه الرسالة|यह मैसेज डिलीट कर दिया गया है|这条消息已被删除|此消息已删除"
        "|此訊息已刪除|このメッセージは削除されました|삭제된 메시지입니다",
    ),
    # Attachments
    (
        Scope.MESSAGE,
        "<Media omitted>|<Video note omitted>|<View once voice message omitted>"
        "|<Multimedia omitido>|<Medien ausgeschlossen>|<Médias omis>|<Mídia oculta>"
        "|<Arquivo de mídia oculto>|<Ficheiro não revelado>|<Media omessi>|<Media omesso>"
        "|<Media weggelaten>|<Без медиафайлов>|<Медиа отсутствуют>|<Медіа пропущено>"
        "|<Medya dahil edilmedi>|<Media tidak disertakan>|<Pominięto multimedia>"
        "|<تم استبعاد الوسائط>|<המדיה לא נכללה>|<मीडिया के बिना>|<省略影音内容>|<媒體已略去>"
        "|<忽略多媒體檔>|<メディアなし>|<미디어 파일 제외됨>",
    ),
    (
        Scope.MESSAGE,
        "image omitted|video omitted|audio omitted|sticker omitted|GIF omitted|document omitted"
        "|Contact card omitted|imagen omitida|video omitido|audio omitido|sticker omitido"
        "|Bild weggelassen|Video weggelassen|Audio weggelassen|Sticker weggelassen|image absente"
        "|vidéo absente|audio omis|imagem ocultada|vídeo omitido|áudio ocultado|immagine omessa"
        "|video omesso|audio omesso|afbeelding weggelaten|изображение отсутствует",
    ),
    (
        Scope.MESSAGE,
        "{whatsapp_file} ({words})|<{words}: {file}>|<{words} : {file}>|{file} (file attached)"
        "|{file} (archivo adjunto)|{file} (Datei angehängt)|{file} (fichier joint)"
        "|{file} (arquivo anexado)|{file} (file allegato)|{file} (bestand bijgevoegd)"
        "|{file} (файл добавлен)|{file} (dosya ekli)|{file} (file terlampir)",
    ),
    (
        Scope.MESSAGE,
        "{name} sent an attachment|{name} sent a photo|{name} sent a video|{name} sent a sticker"
        "|{name} sent a link|{name} sent a GIF|{name} sent a voice message|{name} shared a story"
        "|{name} sent a live location|{name} envió un archivo adjunto|Enviaste un archivo adjunto"
        "|{name} ha enviado un archivo adjunto|{name} hat einen Anhang gesendet"
        "|Du hast einen Anhang gesendet|{name} a envoyé une pièce jointe"
        "|Vous avez envoyé une pièce jointe|{name} enviou um anexo|Você enviou um anexo"
        "|{name} ha inviato un allegato|Hai inviato un allegato",
    ),
    # Reactions
    (
        Scope.MESSAGE,
        "Liked a message|{name} liked a message|Reacted {emoji} to your message"
        "|{name} reacted {emoji} to your message|Reaccionó con {emoji} a tu mensaje"
        "|Le gustó un mensaje|Hat mit {emoji} auf deine Nachricht reagiert"
        "|A réagi {emoji} à votre message|A réagi avec {emoji} à votre message|A aimé un message"
        "|Reagiu com {emoji} à sua mensagem|Curtiu uma mensagem"
        "|Ha aggiunto la reazione {emoji} al tuo messaggio",
    ),
    # Calls
    (
        Scope.MESSAGE,
        "Missed voice call|Missed video call|The video chat ended|The video call ended"
        "|{name} started a video chat|{name} started an audio call|{name} missed your call"
        "|You missed a call from {name}|You are now connected on Messenger"
        "|Llamada perdida|Videollamada perdida|Verpasster Sprachanruf|Verpasster Videoanruf"
        "|Appel vocal manqué|Appel vidéo manqué|Chamada de voz perdida|Chamada de vídeo perdida"
        "|Chiamata vocale persa|Videochiamata persa",
    ),
    # Edit markers
    (
        Scope.MESSAGE_END,
        "<This message was edited>|<Se editó este mensaje.>|<Diese Nachricht wurde bearbeitet.>"
        "|<Ce message a été modifié>|<Mensagem editada>|<Esta mensagem foi editada>"
        "|<Questo messaggio è stato modificato>|<Dit bericht is bewerkt>|<Сообщение изменено>"
        "|<Bu mesaj düzenlendi>|<Pesan ini diedit>|<تم تعديل هذه الرسالة>|<这条消息已经过编辑>",
    ),
    # WhatsApp and IRC
    (
        Scope.SYSTEM_LINE,
        "Messages and calls are end-to-end encrypted{text}|Messages to this {text} encryption{text}"
        "|Your security code with {text}|You created group {text}|You created this group"
        "|You were added|You joined using {text}|You left|You're now an admin"
        "|You blocked this contact{text}|You unblocked this contact|You pinned a message"
        "|You turned on disappearing messages{text}|You turned off disappearing messages{text}"
        "|{text} joined using this group's invite link|{text} changed their phone number{text}"
        "|{name} added {words}|{name} removed {words}|{name} left|{name} created group {text}"
        "|{name} changed the subject {text}|{name} changed the group {text}"
        "|{name} changed this group's {text}|{name} pinned a message"
        "|-!- {text}|*** {text}|--> {text}|<-- {text}|--- Log opened {text}"
        "|--- Log closed {text}|--- Day changed {text}",
    ),
    (
        Scope.BANNER,
        "WhatsApp|encrypted|verschlüsselt|cifrad|chiffrés|criptografi|crittografa|versleuteld"
        "|шифрован|şifreli|terenkripsi|szyfrowan|مشفرة|एन्क्रिप्ट|加密|暗号化|암호화",
    ),
    # Genius
    (
        Scope.LYRICS_PAGE,
        "{line_start}{count} Contributor{glued_text} Lyrics"
        "|{line_start}Translations{glued_text} Lyrics"
        "|See {words} LiveGet tickets as low as {price}"
        "|{optional_count}EmbedShare URLCopyEmbedCopy"
        "|You might also like{optional_count}Embed{line_end}|{count}Embed{line_end}",
    ),
    (
        Scope.LYRICS_PAGE_EXTRA,
        "You might also like|Embed{line_end}|{text_start}{words} Lyrics{before_song}"
        "|{text_start}{text}… Read More ",
    ),
]
